sweep_library(sweep_engine_training sweep_engine_model sweep_engine_cpu Threads::Threads ${CMAKE_DL_LIBS})
