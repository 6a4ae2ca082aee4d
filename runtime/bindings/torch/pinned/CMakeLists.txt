# What PyTorch expects of its allocator of pinned memory. A target of its own, because it is tested without PyTorch.
add_library(tidemark_pinned_tensors OBJECT pinned_tensors.cpp)
target_include_directories(tidemark_pinned_tensors PUBLIC ../../..)
target_link_libraries(tidemark_pinned_tensors PUBLIC tidemark::runtime)
