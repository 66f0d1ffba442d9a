# find_package(sweep) gives sweep::trial. Its one source file is compiled in the user's project, since a library built
# with another version of nlohmann_json would not link.
include(CMakeFindDependencyMacro)
find_dependency(nlohmann_json 3.10)

if(NOT TARGET sweep::trial)
  get_filename_component(sweep_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
  add_library(sweep_trial STATIC EXCLUDE_FROM_ALL "${sweep_prefix}/share/sweep/trial.cpp")
  add_library(sweep::trial ALIAS sweep_trial)
  set_target_properties(sweep_trial PROPERTIES POSITION_INDEPENDENT_CODE ON)
  target_compile_features(sweep_trial PUBLIC cxx_std_17 PRIVATE cxx_std_20)
  target_include_directories(sweep_trial SYSTEM PUBLIC "${sweep_prefix}/include")
  target_link_libraries(sweep_trial PUBLIC nlohmann_json::nlohmann_json)
  unset(sweep_prefix)
endif()
