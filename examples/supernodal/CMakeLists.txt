# A sparse supernodal Cholesky factorisation.
add_library(supernodal_parts STATIC calls.c dissect.c factor.c problem.c structure.c)
target_link_libraries(supernodal_parts PUBLIC example_blas)
if(HEDDLE_HAVE_CUDA)
    target_sources(supernodal_parts PRIVATE calls_cuda.cu)
endif()

add_executable(supernodal main.c)
target_link_libraries(supernodal PRIVATE supernodal_parts)
