target_sources(tidemark_framework_watch PRIVATE block_sizes.cpp device_trace.cpp native_allocator.cpp trace_origins.cpp)
target_sources(tidemark_frameworks PRIVATE attach.cpp)
