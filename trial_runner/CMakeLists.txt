pkg_check_modules(re2 REQUIRED IMPORTED_TARGET GLOBAL re2)
sweep_library(sweep_runner sweep_support PkgConfig::re2 ${CMAKE_DL_LIBS})
sweep_embed(sweep_runner python_client ${CMAKE_CURRENT_SOURCE_DIR}/clients/python sweep_trial/__init__.py)
