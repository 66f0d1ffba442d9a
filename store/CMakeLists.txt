find_package(SQLite3 REQUIRED)
find_package(SQLiteCpp REQUIRED)
sweep_library(sweep_store sweep_support SQLiteCpp SQLite::SQLite3)
