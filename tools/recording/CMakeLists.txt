# The reader of traces and graphs, with its own copy of what it shares with the library.
pkg_check_modules(YAJL REQUIRED IMPORTED_TARGET yajl)
file(GLOB sources CONFIGURE_DEPENDS *.c)
set(shared base/boxes.c base/units.c base/array.c trace/edges.c trace/recording.c trace/text.c)
list(TRANSFORM shared PREPEND ${PROJECT_SOURCE_DIR}/core/)
add_library(heddle_recording STATIC ${sources} ${shared})
target_include_directories(heddle_recording PUBLIC ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
target_include_directories(heddle_recording SYSTEM PRIVATE ${HEDDLE_NEEDS_INCLUDE_DIRS})
target_link_libraries(heddle_recording PRIVATE PkgConfig::YAJL ${HEDDLE_NEEDS_LDFLAGS} m)
