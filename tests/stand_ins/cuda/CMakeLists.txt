# The CUDA back end, unchanged, over plain loops that stand in for the GPU and for NVIDIA's libraries. It tests the back
# end's planning and its kernels' logic. It says nothing about how the real libraries or a real GPU behave.
if(NOT TARGET sweep_engine_cuda)
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(cuda_stand_in MODULE ${sources})
sweep_configure_target(cuda_stand_in)
target_link_libraries(cuda_stand_in PRIVATE sweep_engine_cuda_host)
target_compile_options(cuda_stand_in PRIVATE -O2)
target_link_options(cuda_stand_in PRIVATE LINKER:--no-undefined LINKER:-Bsymbolic)
set_target_properties(cuda_stand_in PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
