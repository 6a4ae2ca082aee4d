find_package(tsl-robin-map 1 REQUIRED)

target_sources(tidemark_profiler PRIVATE
  buffer_table.cpp
  definitions.cpp
  heap_model.cpp
  heap_table.cpp
  observations.cpp
  ranges.cpp
  rules.cpp)
target_link_libraries(tidemark_profiler PRIVATE tsl::robin_map)
