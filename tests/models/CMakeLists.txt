# Tests of the performance models, their files and their commands, and a benchmark of their hot calls.
add_executable(bench_models bench.c)
target_link_libraries(bench_models PRIVATE heddle_objects)

pkg_check_modules(CMOCKA IMPORTED_TARGET cmocka)
if(NOT CMOCKA_FOUND)
    return()
endif()

foreach(name estimates files mutants calibration)
    add_executable(test_models_${name} ${name}.c support.c)
    target_link_libraries(test_models_${name} PRIVATE heddle_objects PkgConfig::CMOCKA)
    add_test(NAME models_${name} COMMAND test_models_${name} WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
endforeach()
target_sources(test_models_mutants PRIVATE fuzz.c)

find_package(Python3 QUIET COMPONENTS Interpreter)
if(Python3_FOUND)
    add_executable(models_program program.c)
    target_link_libraries(models_program PRIVATE heddle::heddle)
    add_test(NAME models_commands COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/test_commands.py
                                          $<TARGET_FILE:heddle_command> $<TARGET_FILE:models_program>)
endif()

get_directory_property(tests TESTS)
set_tests_properties(${tests} PROPERTIES TIMEOUT 300)
