target_sources(tidemark_profiler PRIVATE
  annotations.cpp
  category_gauges.cpp
  frame_tree.cpp
  provenance.cpp
  source_lines.cpp
  intern_table.cpp
  dispatcher.cpp
  event_writer.cpp
  listener.cpp
  modules.cpp
  native_stacks.cpp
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
  event_encoder_annotations.cpp
  event_encoder_heaps.cpp
  viewer_connection.cpp
  watched_caches.cpp)
target_link_libraries(tidemark_profiler PRIVATE tsl::robin_map)
