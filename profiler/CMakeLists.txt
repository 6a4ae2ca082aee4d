tidemark_component(profiler)

tidemark_library(profiler
  src/base/environment.cpp
  src/base/error.cpp
  src/base/fork.cpp
  src/base/label.cpp
  src/base/name_family.cpp
  src/base/open_captures.cpp
  src/base/read_limit.cpp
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
  src/metrics/profiler.cpp
  src/metrics/server.cpp)
add_library(tidemark::profiler ALIAS tidemark_profiler)
target_link_libraries(tidemark_profiler PRIVATE nlohmann_json::nlohmann_json prometheus-cpp::core)
if(TIDEMARK_CUDA)
  target_link_libraries(tidemark_profiler PRIVATE CUDA::nvtx3)
endif()
set_property(SOURCE src/base/version.cpp PROPERTY COMPILE_DEFINITIONS TIDEMARK_VERSION="${PROJECT_VERSION}")

add_subdirectory(src/events)
add_subdirectory(src/format)
add_subdirectory(src/model)
add_subdirectory(src/run)
add_subdirectory(src/kernels)
add_subdirectory(src/ledger)
if(TIDEMARK_CUDA)
  add_subdirectory(src/cupti)
endif()

if(NOT TIDEMARK_TOOLS)
  return()
endif()

# What the tools need to read a stream. It is apart so that a watched program does not load it.
add_library(tidemark_reading STATIC)
add_library(tidemark::reading ALIAS tidemark_reading)
target_include_directories(tidemark_reading PRIVATE src)
target_link_libraries(tidemark_reading PUBLIC tidemark::profiler PRIVATE tidemark_fmt Threads::Threads)
tidemark_unity(tidemark_reading)
add_subdirectory(src/findings)
add_subdirectory(src/history)

add_subdirectory(src/command)
add_subdirectory(src/launcher)
