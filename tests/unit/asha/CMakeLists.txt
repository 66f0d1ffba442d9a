sweep_test(asha_test sweep_stopping)
