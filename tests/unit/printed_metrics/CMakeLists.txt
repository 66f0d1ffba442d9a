sweep_test(printed_metrics_test sweep_runner)
target_compile_definitions(printed_metrics_test PRIVATE RECORDED_OUTPUT="${CMAKE_CURRENT_SOURCE_DIR}/recorded")
