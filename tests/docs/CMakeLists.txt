# The manual's code runs, and its names are this tree's: see doc/internals/testing.md.
foreach(name common_calls discover lease simulate sweep)
    add_executable(docs_${name} ${name}.c)
    target_link_libraries(docs_${name} PRIVATE heddle::heddle)
    add_test(NAME docs_${name} COMMAND docs_${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}/examples/job)
endforeach()
target_link_libraries(docs_discover PRIVATE heddle::discover)
set_tests_properties(docs_common_calls PROPERTIES PASS_REGULAR_EXPRESSION "^8\n.*factor is zero.*, with code 1\n$")
set_tests_properties(docs_discover PROPERTIES PASS_REGULAR_EXPRESSION "^ada has 8\ngrace has 0\nplain has 0\n$")
set_tests_properties(docs_lease PROPERTIES ENVIRONMENT
                     "HEDDLE_MACHINE=${CMAKE_CURRENT_SOURCE_DIR}/machine.json;HEDDLE_LOCK_DIR=${CMAKE_CURRENT_BINARY_DIR}/leases")

find_package(Python3 QUIET COMPONENTS Interpreter)
if(HEDDLE_SANITIZE OR NOT Python3_FOUND)
    return()
endif()

function(add_script_test name)
    add_test(NAME docs_${name} COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/test_${name}.py ${ARGN})
    set_tests_properties(docs_${name} PROPERTIES TIMEOUT 300 SKIP_RETURN_CODE 77)
endfunction()

pkg_search_module(DOCS_STARPU QUIET starpumpi-1.3 starpumpi-1.4)
add_script_test(text $<TARGET_FILE:heddle_command> ${DOCS_STARPU_INCLUDE_DIRS})

if(TARGET cholesky)
    add_script_test(commands ${PROJECT_BINARY_DIR} ${PROJECT_BINARY_DIR}/tests/package/prefix ${CMAKE_INSTALL_LIBDIR})
    set_tests_properties(docs_commands PROPERTIES FIXTURES_REQUIRED installed LABELS heavy)
endif()

find_program(GROFF groff)
if(GROFF AND TARGET man)
    add_script_test(man $<TARGET_FILE:heddle_command> ${PROJECT_BINARY_DIR}/doc/heddle.1 ${GROFF})
endif()

find_program(DOXYGEN doxygen)
if(DOXYGEN)
    add_script_test(reference ${DOXYGEN})
    set_tests_properties(docs_reference PROPERTIES LABELS heavy WORKING_DIRECTORY ${PROJECT_BINARY_DIR}/doc)
endif()

if(TARGET heddle_mpi)
    add_executable(docs_sum ${PROJECT_SOURCE_DIR}/examples/mpi/sum.c)
    target_link_libraries(docs_sum PRIVATE heddle::mpi)
    add_script_test(sum $<TARGET_FILE:docs_sum>)
    set_tests_properties(docs_sum PROPERTIES LABELS heavy
                         ENVIRONMENT "PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/lab;HEDDLE_MODELS=private")
endif()
