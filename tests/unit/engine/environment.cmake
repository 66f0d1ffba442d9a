# Read by CTest. Threads that spin while they wait would crawl beside other tests.
if(engine_test_TESTS)
  set_tests_properties(${engine_test_TESTS} PROPERTIES ENVIRONMENT "OMP_NUM_THREADS=2;OMP_WAIT_POLICY=passive")
endif()
