# The `heddle` command. It uses the library through its public headers.
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(heddle_command ${sources})
add_subdirectory(recording)
add_subdirectory(report)
target_include_directories(heddle_command PRIVATE ${PROJECT_SOURCE_DIR})
target_include_directories(heddle_command SYSTEM PRIVATE ${HEDDLE_NEEDS_INCLUDE_DIRS})
target_link_libraries(heddle_command PRIVATE heddle::heddle heddle_recording heddle_report ${HEDDLE_NEEDS_LDFLAGS} m)

file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(heddle_command PROPERTIES OUTPUT_NAME heddle INSTALL_RPATH "$ORIGIN/${bin_to_lib}")
install(TARGETS heddle_command)
