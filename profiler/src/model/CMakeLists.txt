target_sources(tidemark_profiler PRIVATE
  buffer_table.cpp
  definitions.cpp
  heap_model.cpp
  heap_table.cpp
  observations.cpp
  packed_blocks.cpp
  ranges.cpp
  rules.cpp)
