# The Cholesky example across ranks.
if(NOT TARGET heddle_mpi)
    return()
endif()

add_library(cholesky_cyclic STATIC cyclic.c factor.c)
target_link_libraries(cholesky_cyclic PUBLIC cholesky_parts heddle::mpi)
add_executable(cholesky_mpi main.c)
target_link_libraries(cholesky_mpi PRIVATE cholesky_cyclic)
