sweep_test(bayes_test sweep_search)
