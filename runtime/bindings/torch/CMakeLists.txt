# What PyTorch expects of an allocator. A target of its own, because it is tested without PyTorch.
add_library(tidemark_tensor_memory OBJECT attribution.cpp graph_pools.cpp tensor_memory.cpp)
target_include_directories(tidemark_tensor_memory PUBLIC ../..)
target_link_libraries(tidemark_tensor_memory PUBLIC tidemark::runtime)
tidemark_unity(tidemark_tensor_memory)

# The shim that tidemark.torch loads. It needs neither PyTorch nor CUDA to build.
add_library(tidemark_torch MODULE shim/cuda_calls.cpp shim/gpus.cpp shim/hooks.cpp shim/libtorch.cpp)
target_link_libraries(tidemark_torch PRIVATE tidemark_tensor_memory tidemark::runtime ${CMAKE_DL_LIBS})
set_target_properties(tidemark_torch PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")
tidemark_export_only(tidemark_torch tidemark_*)
tidemark_unity(tidemark_torch)
install(TARGETS tidemark_torch LIBRARY DESTINATION lib)
