target_sources(tidemark_profiler PRIVATE
  dictionary.cpp
  dispatcher.cpp
  journal.cpp
  listener.cpp
  modules.cpp
  process.cpp
  queues.cpp
  recorder.cpp
  recording_file.cpp
  reporters.cpp
  sampler.cpp
  scope.cpp
  scope_paths.cpp
  sources.cpp
  stream.cpp
  transcript.cpp
  transcript_heaps.cpp
  viewer.cpp)
target_link_libraries(tidemark_profiler PRIVATE tsl::robin_map)
