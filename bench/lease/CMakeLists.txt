add_executable(bench_lease handover.c)
target_include_directories(bench_lease PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(bench_lease PRIVATE heddle::heddle)
add_dependencies(bench_lease heddle_command)
