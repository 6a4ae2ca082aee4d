target_sources(tidemark_profiler PRIVATE
  intern_table.cpp
  dispatcher.cpp
  event_writer.cpp
  listener.cpp
  modules.cpp
  process.cpp
  event_queues.cpp
  recorder.cpp
  recording_file.cpp
  reporters.cpp
  sampler.cpp
  scope.cpp
  scope_paths.cpp
  sources.cpp
  event_pipeline.cpp
  event_encoder.cpp
  event_encoder_heaps.cpp
  viewer_connection.cpp)
target_link_libraries(tidemark_profiler PRIVATE tsl::robin_map)
