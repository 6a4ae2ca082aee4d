# What the subcommands that run a workload have in common.
add_library(tidemark_command STATIC flags.cpp session.cpp)
target_include_directories(tidemark_command PUBLIC ../..)
target_link_libraries(tidemark_command PUBLIC tidemark::runtime PRIVATE CLI11::CLI11 tidemark_fmt)
tidemark_unity(tidemark_command)
