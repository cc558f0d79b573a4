# Tests of virtual nodes: their devices on a made-up sysfs, their XML and refusals on libvirt's test driver, and guests
# that really boot.
function(add_vm_test name)
    add_executable(test_vm_${name} ${name}.c)
    target_link_libraries(test_vm_${name} PRIVATE heddle_tools PkgConfig::CMOCKA ${ARGN})
    add_test(NAME vm_${name} COMMAND test_vm_${name})
endfunction()

add_vm_test(devices)
pkg_check_modules(LIBVIRT IMPORTED_TARGET libvirt)
find_package(Python3 QUIET COMPONENTS Interpreter)
if(LIBVIRT_FOUND)
    add_vm_test(xml PkgConfig::LIBVIRT)
endif()
if(LIBVIRT_FOUND AND Python3_FOUND)
    foreach(name refusals guests)
        add_test(NAME vm_${name} COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/test_${name}.py
                                         $<TARGET_FILE:heddle_command>)
    endforeach()
    set_tests_properties(vm_guests PROPERTIES LABELS heavy SKIP_RETURN_CODE 77 COST 150
                                              ENVIRONMENT PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/lab)
endif()
