sweep_executable(rosenbrock-trial sweep::trial)
