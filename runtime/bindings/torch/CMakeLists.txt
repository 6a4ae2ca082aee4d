# What PyTorch expects of an allocator. A target of its own, because it is tested without PyTorch.
add_library(tidemark_tensor_memory OBJECT attribution.cpp descriptor_server.cpp history.cpp native_usage.cpp
  private_pools.cpp segments.cpp statistics.cpp tensor_memory.cpp)
target_include_directories(tidemark_tensor_memory PUBLIC ../..)
target_link_libraries(tidemark_tensor_memory PUBLIC tidemark::runtime tidemark_torch_abi tidemark_fmt)
tidemark_unity(tidemark_tensor_memory)

# The backend that tidemark.torch loads. It needs neither PyTorch nor CUDA to build, and is never unloaded.
add_library(tidemark_torch MODULE backend/allocation.cpp backend/backend.cpp backend/exports.cpp backend/figures.cpp
  backend/gpu.cpp backend/host_allocator.cpp backend/libtorch.cpp backend/offloading.cpp
  backend/out_of_memory.cpp backend/pools.cpp backend/python_object.cpp backend/shared_pages.cpp backend/sharing.cpp
  backend/snapshots.cpp)
target_link_libraries(tidemark_torch PRIVATE tidemark_offload tidemark_pinned_tensors tidemark_tensor_memory
  tidemark::runtime ${CMAKE_DL_LIBS})
target_link_options(tidemark_torch PRIVATE LINKER:-z,nodelete)
set_target_properties(tidemark_torch PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")
tidemark_export_only(tidemark_torch tidemark_*)
tidemark_unity(tidemark_torch)
install(TARGETS tidemark_torch LIBRARY DESTINATION lib)
