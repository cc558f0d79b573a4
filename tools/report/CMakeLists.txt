# What `heddle report` works out and writes, with its page compiled in.
file(READ page.html page HEX)
string(REGEX REPLACE "(..)" "0x\\1," page "${page}")
file(CONFIGURE OUTPUT page.inc CONTENT "${page}0\n")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page.html)

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(heddle_report STATIC ${sources})
target_include_directories(heddle_report SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR} ${HEDDLE_NEEDS_INCLUDE_DIRS})
target_link_libraries(heddle_report PUBLIC heddle_recording)
