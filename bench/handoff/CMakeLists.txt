if(HEDDLE_HAVE_CUDA)
    add_executable(bench_handoff main.cpp)
    target_link_libraries(bench_handoff PRIVATE example_common embedded_steps CUDA::cudart)
endif()
