# Tests of what all subcommands of `heddle` have in common.
find_package(Python3 QUIET COMPONENTS Interpreter)
if(Python3_FOUND AND NOT HEDDLE_SANITIZE) # It starts the command some hundred times.
    add_test(NAME command_help COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/test_help.py
                                       $<TARGET_FILE:heddle_command>)
    set_tests_properties(command_help PROPERTIES TIMEOUT 120)
endif()
