# The examples with no setting, beside the CPUs alone and the GPU alone.
add_library(gpu_first MODULE gpu_first.c)
set_target_properties(gpu_first PROPERTIES PREFIX "")
target_link_libraries(gpu_first PRIVATE heddle::heddle)

if(Python3_FOUND AND NOT HEDDLE_SANITIZE)
    add_test(NAME bench_examples COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/run ${PROJECT_BINARY_DIR}/bin
                                         --repeat 1 "heat --size 32 --steps 40" "filter --size 1000000")
    set_tests_properties(bench_examples PROPERTIES
                         ENVIRONMENT HEDDLE_MACHINE=${PROJECT_SOURCE_DIR}/examples/builds/machine.json)
endif()
