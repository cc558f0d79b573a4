# The examples with no setting, beside the CPUs alone and the GPU alone.
add_library(gpu_first MODULE gpu_first.c)
set_target_properties(gpu_first PROPERTIES PREFIX "")
target_link_libraries(gpu_first PRIVATE heddle::heddle)
