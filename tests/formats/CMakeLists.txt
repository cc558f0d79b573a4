# Each numbered folder has a sample of every file format of that release. Samples never change.
find_package(Python3 QUIET COMPONENTS Interpreter)
if(NOT Python3_FOUND OR HEDDLE_SANITIZE STREQUAL "thread")
    return()
endif()

add_executable(formats_declared declared.c)
target_compile_definitions(formats_declared PRIVATE NOTE="${CMAKE_CURRENT_SOURCE_DIR}/1/ranks.note")
add_test(NAME formats_1 COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/test_1.py
                                $<TARGET_FILE:heddle_command> $<TARGET_FILE:formats_declared>)
set_tests_properties(formats_1 PROPERTIES TIMEOUT 300)
