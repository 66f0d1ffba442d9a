add_library(nvml_stand_in SHARED nvml.cpp)
sweep_configure_target(nvml_stand_in)
set_target_properties(nvml_stand_in PROPERTIES
  OUTPUT_NAME nvidia-ml SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/nvml)
