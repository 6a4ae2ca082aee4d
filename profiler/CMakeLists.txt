tidemark_component(profiler)

tidemark_library(profiler
  src/base/environment.cpp
  src/base/error.cpp
  src/base/fork.cpp
  src/base/label.cpp
  src/base/name_family.cpp
  src/base/open_captures.cpp
  src/base/rank.cpp
  src/base/read_limit.cpp
  src/base/run_names.cpp
  src/base/socket_folder.cpp
  src/base/sockets.cpp
  src/base/system.cpp
  src/base/text.cpp
  src/base/units.cpp
  src/base/version.cpp
  src/calls/call.cpp
  src/calls/call_log.cpp
  src/calls/call_stats.cpp
  src/calls/clock.cpp
  src/calls/figures.cpp
  src/calls/line.cpp
  src/metrics/address.cpp
  src/metrics/collector.cpp
  src/metrics/http_server.cpp
  src/metrics/kernel_figures.cpp
  src/metrics/memory_sources.cpp
  src/metrics/name_limit.cpp
  src/metrics/server.cpp)
add_library(tidemark::profiler ALIAS tidemark_profiler)
target_link_libraries(tidemark_profiler PRIVATE nlohmann_json::nlohmann_json prometheus-cpp::core)
if(TIDEMARK_CUDA)
  target_link_libraries(tidemark_profiler PRIVATE CUDA::nvtx3)
endif()
set_property(SOURCE src/base/version.cpp PROPERTY COMPILE_DEFINITIONS TIDEMARK_VERSION="${PROJECT_VERSION}")

add_subdirectory(src/format)
add_subdirectory(src/model)
add_subdirectory(src/recorder)
add_subdirectory(src/python)
if(TIDEMARK_CUDA)
  add_subdirectory(src/hooks)
  add_subdirectory(src/cupti)
endif()
add_subdirectory(src/cupti/kernels)
add_subdirectory(src/session)

add_subdirectory(inject)
add_subdirectory(frameworks)
if(TIDEMARK_TOOLS)
  add_subdirectory(analysis)
  add_subdirectory(cli)
endif()
