pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET GLOBAL libxxhash)
sweep_library(sweep_support fmt::fmt nlohmann_json::nlohmann_json Boost::headers PkgConfig::xxhash Threads::Threads)
