# Runs four tests that each want a GPU: cmake -S ctest -B build && ctest --test-dir build -j4
cmake_minimum_required(VERSION 3.22)
project(leased_tests LANGUAGES NONE)
enable_testing()
find_program(HEDDLE heddle REQUIRED)

foreach(name fft gemm scan sort)
    add_test(NAME ${name} COMMAND ${HEDDLE} run --sm 1.3 --memory 800MB -- ${PROJECT_SOURCE_DIR}/../gpu-test ${name})
    set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 69) # Where no GPU could ever run it.
endforeach()
