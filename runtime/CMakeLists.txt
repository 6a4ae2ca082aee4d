tidemark_component(runtime)

add_subdirectory(src/device)

# A target of its own, because it needs no device and is tested without one.
add_library(tidemark_placement OBJECT
  src/placement/heap.cpp
  src/placement/heap_validate.cpp
  src/placement/window.cpp)
target_include_directories(tidemark_placement PUBLIC src include)
target_link_libraries(tidemark_placement PUBLIC tidemark::profiler)
tidemark_unity(tidemark_placement)

tidemark_library(runtime
  src/allocator/active_caches.cpp
  src/allocator/address_space.cpp
  src/allocator/alias_table.cpp
  src/allocator/allocator.cpp
  src/allocator/pool_totals.cpp
  src/allocator/framework_stream.cpp
  src/allocator/graph_state.cpp
  src/allocator/graph_tracker.cpp
  src/allocator/slow_path.cpp
  src/allocator/oom_report.cpp
  src/allocator/sanitizer_annotations.cpp
  src/allocator/page_moves.cpp
  src/allocator/page_store.cpp
  src/allocator/page_supply.cpp
  src/allocator/policy.cpp
  src/allocator/pool.cpp
  src/allocator/pool_events.cpp
  src/allocator/pool_figures.cpp
  src/allocator/pool_upkeep.cpp
  src/allocator/pool_warm.cpp
  src/allocator/segment_store.cpp
  src/allocator/stitcher.cpp
  src/allocator/pool_state.cpp
  src/allocator/stream_caches.cpp
  src/api/buffer.cpp
  src/api/describe.cpp
  src/api/extension.cpp
  src/api/framework_pool.cpp
  src/api/graph_memory.cpp
  src/api/limit.cpp
  src/api/relocation.cpp
  src/api/runtime.cpp
  src/api/runtime_ref.cpp
  src/api/stream.cpp
  src/api/warm_calls.cpp
  src/buffers/buffer_access.cpp
  src/buffers/buffer_capture.cpp
  src/buffers/buffer_events.cpp
  src/buffers/buffer_migrate.cpp
  src/buffers/buffer_state.cpp
  src/buffers/buffer_transfer.cpp
  src/buffers/element.cpp
  src/buffers/graph_uses.cpp
  src/buffers/open_access.cpp
  src/buffers/residency_manager.cpp
  src/buffers/lru_list.cpp
  src/buffers/buffer_registry.cpp
  src/buffers/buffer_counters.cpp
  src/buffers/stream_directory.cpp
  src/buffers/transfer_streams.cpp
  src/locality/check_state.cpp
  src/locality/verdict.cpp
  src/ordering/fence.cpp
  src/ordering/stream_timeline.cpp
  src/ordering/timelines.cpp
  src/relocation/block_names.cpp
  src/relocation/coldness.cpp
  src/relocation/extents.cpp
  src/relocation/overflow.cpp
  src/relocation/page_traffic.cpp
  src/relocation/sleep.cpp
  src/relocation/sleeping_holes.cpp
  src/relocation/stall_timer.cpp
  src/relocation/ticker.cpp
  src/relocation/work_pause.cpp)
add_library(tidemark::runtime ALIAS tidemark_runtime)
target_link_libraries(tidemark_runtime PUBLIC tidemark::profiler PRIVATE tidemark_device tidemark_placement)
# The warm path crosses several files, so they are optimised as one.
set_target_properties(tidemark_placement tidemark_runtime PROPERTIES INTERPROCEDURAL_OPTIMIZATION_RELEASE ON)
# Pairing its words into vectors takes more instructions than it saves, and a wide load of two narrow stores stalls.
target_compile_options(tidemark_placement PRIVATE -fno-tree-slp-vectorize)
target_compile_options(tidemark_runtime PRIVATE -fno-tree-slp-vectorize)

add_subdirectory(src/workspaces)
add_subdirectory(src/checks)
add_subdirectory(src/storage)
add_subdirectory(bindings/c)
if(TIDEMARK_TOOLS)
  add_subdirectory(tools/command)
  add_subdirectory(tools/replay)
endif()

tidemark_component(python)
add_subdirectory(bindings/python)
add_subdirectory(bindings/torch)
add_subdirectory(bindings/torch/offload)
add_subdirectory(bindings/torch/pinned)
