# The translation from the driver's calls to events. It is apart from the hooks so that tests can drive it.
add_library(tidemark_tracker STATIC
  tracker/call_origin.cpp
  tracker/driver_heap.cpp
  tracker/memory_refs.cpp
  tracker/driver_tracker.cpp
  tracker/driver_tracker_copies.cpp
  tracker/driver_tracker_pools.cpp
  tracker/driver_tracker_reports.cpp
  tracker/loop_detector.cpp
  tracker/pageable_copies.cpp
  tracker/pool.cpp
  tracker/copy_counters.cpp)
target_include_directories(tidemark_tracker PUBLIC .. ../src)
target_link_libraries(tidemark_tracker PUBLIC tidemark::profiler tidemark_fmt)
tidemark_unity(tidemark_tracker)
if(NOT TIDEMARK_CUDA)
  return()
endif()

target_sources(tidemark_tracker PRIVATE
  driver/array_bytes.cpp
  driver/contexts.cpp
  driver/decode_copies.cpp
  driver/decode_memory.cpp
  driver/driver_library.cpp
  driver/gpu_gauges.cpp
  driver/host_memory.cpp
  driver/native_caller.cpp
  driver/own_usage.cpp
  driver/static_runtime.cpp
  driver/unwind_cache.cpp)
target_include_directories(tidemark_tracker SYSTEM PUBLIC "${TIDEMARK_CUPTI_HEADERS}" ${CUDAToolkit_INCLUDE_DIRS})
target_link_libraries(tidemark_tracker PRIVATE ${CMAKE_DL_LIBS})

# What CUDA's driver and NVTX load into a program that knows nothing of Tidemark. It is never unloaded, as they keep
# pointers into it.
add_library(tidemark_inject MODULE inject.cpp nvtx.cpp watcher.cpp)
target_link_libraries(tidemark_inject PRIVATE tidemark_tracker CUDA::nvtx3)
target_link_options(tidemark_inject PRIVATE LINKER:-z,nodelete)
tidemark_export_only(tidemark_inject InitializeInjection InitializeInjectionNvtx2)
set_target_properties(tidemark_inject PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")
tidemark_unity(tidemark_inject)
install(TARGETS tidemark_inject LIBRARY DESTINATION lib)
