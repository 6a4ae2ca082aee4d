add_executable(profiler_probe probe.cpp)
target_link_libraries(profiler_probe PRIVATE tidemark::profiler)
tidemark_place_check(profiler_probe)

tidemark_test(profiler_test
  call_test.cpp
  command_test.cpp
  environment_test.cpp
  error_test.cpp
  figures_test.cpp
  fork_test.cpp
  label_test.cpp
  metrics_test.cpp
  names_test.cpp
  prometheus_test.cpp
  server_test.cpp
  support.cpp
  units_test.cpp)
target_include_directories(profiler_test PRIVATE "${PROJECT_SOURCE_DIR}/profiler" "${PROJECT_SOURCE_DIR}/profiler/src")
target_link_libraries(profiler_test PRIVATE tidemark::profiler nlohmann_json::nlohmann_json)
add_dependencies(profiler_test profiler_probe tidemark tidemark-replay)

if(TIDEMARK_CUDA)
  add_library(nvtx_log MODULE nvtx_log.cpp)
  target_link_libraries(nvtx_log PRIVATE CUDA::nvtx3)
  tidemark_place_check(nvtx_log)

  target_sources(profiler_test PRIVATE nvtx_test.cpp)
  add_dependencies(profiler_test nvtx_log)
endif()
