# LU with partial pivoting.
add_library(lu_parts STATIC factor.c kernels.c matrix.c)
target_link_libraries(lu_parts PUBLIC example_blas)
if(HEDDLE_HAVE_CUDA)
    target_sources(lu_parts PRIVATE kernels_cuda.cu)
    target_link_libraries(lu_parts PRIVATE CUDA::cusolver CUDA::cublas)
endif()

add_executable(lu main.c)
target_link_libraries(lu PRIVATE lu_parts)
