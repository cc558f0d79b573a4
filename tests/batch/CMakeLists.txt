# Tests of `heddle batch`: its queue, its simulation, and real runs on virtual GPUs.
add_executable(test_batch_queue queue.c)
target_link_libraries(test_batch_queue PRIVATE heddle_tools PkgConfig::CMOCKA)
add_test(NAME batch_queue COMMAND test_batch_queue)

find_package(Python3 QUIET COMPONENTS Interpreter)
if(Python3_FOUND)
    add_test(NAME batch_run COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/test_run.py
                                    $<TARGET_FILE:heddle_command>)
    if(HEDDLE_CSV_INCLUDE AND HEDDLE_CSV_LIBRARY)
        add_test(NAME batch_simulate COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/test_simulate.py
                                             $<TARGET_FILE:heddle_command> ${PROJECT_SOURCE_DIR}/bench/batch/evaluate)
    endif()
endif()

get_directory_property(tests TESTS)
set_tests_properties(${tests} PROPERTIES TIMEOUT 300)
