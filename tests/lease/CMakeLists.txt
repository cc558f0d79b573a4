# Tests of leases, on virtual GPUs and over mocks of NVIDIA's libraries.
set(mocks ${CMAKE_CURRENT_BINARY_DIR}/mocks)
add_library(lease_mock_nvml SHARED mock_nvml.c)
add_library(lease_mock_cuda SHARED mock_cuda.c)
set_target_properties(lease_mock_nvml PROPERTIES OUTPUT_NAME nvidia-ml SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY ${mocks})
set_target_properties(lease_mock_cuda PROPERTIES OUTPUT_NAME cuda SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY ${mocks})

add_executable(lease_library library.c)
target_compile_definitions(lease_library PRIVATE MOCKS="${mocks}")
target_link_libraries(lease_library PRIVATE heddle::heddle PkgConfig::CMOCKA pthread ${CMAKE_DL_LIBS})
add_dependencies(lease_library lease_mock_nvml lease_mock_cuda)
add_test(NAME lease_library COMMAND lease_library)

add_executable(lease_needs needs.c)
target_link_libraries(lease_needs PRIVATE heddle_tools PkgConfig::CMOCKA)
add_test(NAME lease_needs COMMAND lease_needs)

find_package(Python3 QUIET COMPONENTS Interpreter)
if(Python3_FOUND AND NOT HEDDLE_SANITIZE STREQUAL "thread") # The commands have one thread.
    set(python ${Python3_EXECUTABLE} -B)
    set(here ${CMAKE_CURRENT_SOURCE_DIR})
    set(heddle $<TARGET_FILE:heddle_command>)
    add_test(NAME lease_commands COMMAND ${python} ${here}/test_commands.py ${heddle})
    add_test(NAME lease_cards COMMAND ${python} ${here}/test_cards.py ${heddle} ${mocks} $<BOOL:${HEDDLE_HAVE_CUDA}>)
    if(NOT HEDDLE_SANITIZE)
        add_test(NAME lease_frameworks COMMAND ${python} ${here}/test_frameworks.py ${heddle})
        add_test(NAME lease_crowds COMMAND ${python} ${here}/test_crowds.py ${heddle})
        set_tests_properties(lease_crowds PROPERTIES LABELS heavy)
    endif()
endif()

get_directory_property(tests TESTS)
set_tests_properties(${tests} PROPERTIES TIMEOUT 300 SKIP_RETURN_CODE 77)
