sweep_test(engine_test sweep_engine_training)
set_property(DIRECTORY APPEND PROPERTY TEST_INCLUDE_FILES ${CMAKE_CURRENT_SOURCE_DIR}/environment.cmake)

# Compiled in, so that the test runs wherever it is copied.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS cases.json)
file(READ cases.json cases)
file(CONFIGURE OUTPUT cases.inc CONTENT "R\"json(@cases@)json\"\n" @ONLY)
target_include_directories(engine_test PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

# The same kernels with each narrower set of vector instructions, and with more threads than some have work for.
foreach(isa AVX2 SSE41)
  add_test(NAME engine_test.with_${isa} COMMAND engine_test --gtest_filter=*Gradients.*/Cpu:*Convolution.*/Cpu)
  set_tests_properties(engine_test.with_${isa} PROPERTIES
    ENVIRONMENT "ONEDNN_MAX_CPU_ISA=${isa};OMP_NUM_THREADS=3;OMP_WAIT_POLICY=passive")
endforeach()
