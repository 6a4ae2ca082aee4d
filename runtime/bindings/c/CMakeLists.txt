target_sources(tidemark_runtime PRIVATE
  arguments.cpp blocks.cpp graphs.cpp profilers.cpp relocation.cpp runtimes.cpp scopes.cpp status.cpp streams.cpp)
target_include_directories(tidemark_runtime PRIVATE ../..)
