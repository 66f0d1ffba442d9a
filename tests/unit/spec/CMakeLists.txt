sweep_test(spec_test sweep_spec)
