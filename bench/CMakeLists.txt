# The benchmarks, which bench/run runs. A peer that is not installed is left out.
add_library(bench_harness STATIC tasks/harness.c)
target_link_libraries(bench_harness PUBLIC example_program)

add_executable(bench_tasks_heddle tasks/heddle.c)
target_link_libraries(bench_tasks_heddle PRIVATE bench_harness example_common)

add_executable(bench_scale scale.c)
target_link_libraries(bench_scale PRIVATE example_common)

add_executable(bench_policies policies/main.c policies/graph.c policies/bound.c)
target_link_libraries(bench_policies PRIVATE example_common)

if(HEDDLE_HAVE_CUDA)
    add_executable(bench_kernel_chain kernel_chain.cu)
    target_link_libraries(bench_kernel_chain PRIVATE example_common)
endif()

# The peers' libraries are not instrumented, so a sanitizer would report on them and not on Heddle.
if(NOT HEDDLE_SANITIZE)
    find_package(PkgConfig REQUIRED)
    pkg_search_module(STARPU QUIET IMPORTED_TARGET starpu-1.4 starpu-1.3)
    if(STARPU_FOUND)
        add_executable(bench_tasks_starpu tasks/starpu.c)
        target_link_libraries(bench_tasks_starpu PRIVATE bench_harness PkgConfig::STARPU)
    endif()

    # Each OpenMP runtime is at its best with its own compiler, whichever compiler builds the rest.
    foreach(name gcc clang)
        find_program(BENCH_${name} ${name})
        set(source ${CMAKE_CURRENT_SOURCE_DIR}/tasks/openmp.c)
        set(compile ${BENCH_${name}} -O2 -fopenmp -I${PROJECT_SOURCE_DIR} ${source})
        execute_process(COMMAND ${compile} -shared -fPIC -o ${CMAKE_CURRENT_BINARY_DIR}/openmp_probe.so
                        RESULT_VARIABLE status OUTPUT_QUIET ERROR_QUIET)
        if(status EQUAL 0)
            set(program ${PROJECT_BINARY_DIR}/bin/bench_tasks_openmp_${name})
            add_custom_command(OUTPUT ${program}
                COMMAND ${compile} $<TARGET_FILE:bench_harness> $<TARGET_FILE:example_program> -lm -o ${program}
                DEPENDS ${source} bench_harness example_program VERBATIM)
            add_custom_target(bench_openmp_${name} ALL DEPENDS ${program})
        endif()
    endforeach()
endif()

find_package(Python3 QUIET COMPONENTS Interpreter)
if(Python3_FOUND)
    add_test(NAME bench_run
             COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/run ${PROJECT_BINARY_DIR}/bin --quick --repeat 1)
endif()
