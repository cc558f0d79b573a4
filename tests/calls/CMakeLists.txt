# Calls, plain kernels and overflow, on the rigs of the main suite.
add_rig_test(calls SOURCES main.c calls.c signatures.c plain.c overflow.c LINK heddle::heddle
             RIGS cpu sim2 sim-only cuda cuda-split)
if(HEDDLE_HAVE_CUDA)
    target_sources(test-calls PRIVATE card.c twins.cu)
    target_include_directories(test-calls SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
else()
    target_sources(test-calls PRIVATE no_card.c)
endif()

foreach(example example-call example-plain example-overflow example-cufunction)
    if(TARGET ${example})
        add_test(NAME calls_${example} COMMAND ${example})
    endif()
endforeach()

get_directory_property(tests TESTS)
set_tests_properties(${tests} PROPERTIES TIMEOUT 300 SKIP_RETURN_CODE 77 ENVIRONMENT HEDDLE_MODELS=private)
