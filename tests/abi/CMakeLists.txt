# The ABI against the last release's. The target renew_abi makes this build's the baseline.
find_package(Python3 QUIET COMPONENTS Interpreter)
if(HEDDLE_SANITIZE OR NOT TARGET heddle_mpi OR NOT Python3_FOUND)
    return()
endif()

set(abi Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/abi.py)
add_custom_target(renew_abi COMMAND ${abi} renew ${PROJECT_BINARY_DIR}
                  DEPENDS heddle heddle_discover heddle_linalg heddle_mpi VERBATIM)
add_test(NAME abi_baseline COMMAND ${abi} check ${PROJECT_BINARY_DIR})
add_test(NAME abi_rules COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/test_rules.py)
set_tests_properties(abi_baseline abi_rules PROPERTIES LABELS heavy TIMEOUT 300 SKIP_RETURN_CODE 77)
