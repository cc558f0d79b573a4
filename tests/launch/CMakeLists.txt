# Tests of job files, of the mapper, and of `heddle launch`. bench/map compares the mapper with Scotch.
if(HEDDLE_SANITIZE STREQUAL "thread")
    return() # None of this code starts a thread.
endif()

foreach(name syntax mapper optimum)
    add_executable(test_jobs_${name} ${name}.c support.c ${PROJECT_SOURCE_DIR}/bench/map/patterns.c)
    target_link_libraries(test_jobs_${name} PRIVATE heddle_tools PkgConfig::CMOCKA)
    add_test(NAME jobs_${name} COMMAND test_jobs_${name})
endforeach()

find_package(Python3 QUIET COMPONENTS Interpreter)
if(Python3_FOUND)
    add_executable(jobs_declared declared.c)
    target_link_options(jobs_declared PRIVATE -s LINKER:--gc-sections)
    add_executable(jobs_declared_cpp declared.cpp)
    foreach(name commands mpirun slurm)
        add_test(NAME jobs_${name} COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/test_${name}.py
                                           $<TARGET_FILE:heddle_command>)
    endforeach()
    set_tests_properties(jobs_mpirun jobs_slurm PROPERTIES LABELS heavy SKIP_RETURN_CODE 77
                         ENVIRONMENT PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/lab)
endif()

get_directory_property(tests TESTS)
set_tests_properties(${tests} PROPERTIES TIMEOUT 300)
