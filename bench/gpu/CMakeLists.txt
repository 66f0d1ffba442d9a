# What scripts/gpu-check runs.
add_custom_target(gpu_programs)
add_dependencies(gpu_programs sweep sweep-engine engine_test)
if(TARGET sweep_engine_cuda)
  add_dependencies(gpu_programs sweep_engine_cuda)
endif()
