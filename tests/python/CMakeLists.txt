# The Python package, with the system's Python, which has Debian's NumPy. That cannot load a sanitized library.
find_program(SYSTEM_PYTHON python3 PATHS /usr/bin NO_DEFAULT_PATH)
if(HEDDLE_SANITIZE OR NOT SYSTEM_PYTHON)
    return()
endif()

add_library(python_kernels MODULE kernels.c ${PROJECT_SOURCE_DIR}/examples/calls/saxpy.c)
if(HEDDLE_HAVE_CUDA)
    target_sources(python_kernels PRIVATE kernels.cu)
endif()

set(run ${SYSTEM_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/run.py)
add_test(NAME python_package COMMAND ${run} $<TARGET_FILE:python_kernels> $<TARGET_FILE:heddle>)
add_test(NAME python_from_source COMMAND ${run} $<TARGET_FILE:python_kernels>)
set_tests_properties(python_package python_from_source PROPERTIES TIMEOUT 300 SKIP_RETURN_CODE 77)
set_tests_properties(python_from_source PROPERTIES LABELS heavy)
