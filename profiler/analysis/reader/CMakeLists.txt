target_sources(tidemark_reading PRIVATE
  activity_track.cpp
  call_paths.cpp
  chunk_log.cpp
  group.cpp
  growth_track.cpp
  heap_track.cpp
  history.cpp
  ingester.cpp
  input.cpp
  line_layers.cpp
  memory_cost.cpp
  module_file.cpp
  own_code.cpp
  player.cpp
  reading_tracks.cpp
  running.cpp
  runs.cpp
  shares.cpp
  site.cpp
  source.cpp
  stacks.cpp
  pace.cpp
  stair_builder.cpp
  tracks.cpp
  work_track.cpp)
target_link_libraries(tidemark_reading PRIVATE cpptrace::cpptrace tsl::robin_map)

add_subdirectory(figures)
add_subdirectory(snapshot)
