# What PyTorch expects of its allocator of pinned memory. A target of its own, because it is tested without PyTorch.
add_library(tidemark_pinned_tensors OBJECT pinned_tensors.cpp)
target_include_directories(tidemark_pinned_tensors PUBLIC ../../..)
target_link_libraries(tidemark_pinned_tensors PUBLIC tidemark::runtime)

# What tidemark._torch_pinned loads. It needs neither PyTorch nor CUDA to build.
add_library(tidemark_torch_pinned MODULE host_allocator.cpp)
target_link_libraries(tidemark_torch_pinned PRIVATE tidemark_pinned_tensors tidemark_torch_abi tidemark::runtime)
target_link_options(tidemark_torch_pinned PRIVATE LINKER:-z,nodelete)
set_target_properties(tidemark_torch_pinned PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")
tidemark_export_only(tidemark_torch_pinned tidemark_*)
install(TARGETS tidemark_torch_pinned LIBRARY DESTINATION lib)
