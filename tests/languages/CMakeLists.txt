# The public headers, from each language that may include them.
add_executable(test-cpp main.cpp)
set_target_properties(test-cpp PROPERTIES CXX_STANDARD 17 CXX_EXTENSIONS OFF)
target_compile_options(test-cpp PRIVATE -Wno-pedantic) # Before C++20, designated initialisers are an extension.
target_link_libraries(test-cpp PRIVATE heddle::heddle)
add_test(NAME language_cpp COMMAND test-cpp)
add_executable(test-wrapper wrapper.cpp)
set_target_properties(test-wrapper PROPERTIES CXX_STANDARD 17 CXX_EXTENSIONS OFF)
target_link_libraries(test-wrapper PRIVATE heddle::heddle PkgConfig::CMOCKA)
add_test(NAME language_wrapper COMMAND test-wrapper)
if(HEDDLE_HAVE_CUDA)
    add_executable(test-cu main.cu)
    target_link_libraries(test-cu PRIVATE heddle::heddle)
    add_test(NAME language_cu COMMAND test-cu)
endif()

find_package(MPI QUIET COMPONENTS C)
if(MPI_C_FOUND AND NOT HEDDLE_SANITIZE)
    add_test(NAME language_headers COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/alone ${MPI_C_INCLUDE_DIRS})
    set_tests_properties(language_headers PROPERTIES LABELS heavy
                         ENVIRONMENT "CC=${CMAKE_C_COMPILER};CXX=${CMAKE_CXX_COMPILER};NVCC=${CMAKE_CUDA_COMPILER}")
endif()

get_directory_property(tests TESTS)
set_tests_properties(${tests} PROPERTIES TIMEOUT 300 SKIP_RETURN_CODE 77)
