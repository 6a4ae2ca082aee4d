# What Tidemark's backend for PyTorch needs too.
add_library(tidemark_torch_abi STATIC block_sizes.cpp native_allocator.cpp)
target_link_libraries(tidemark_torch_abi PUBLIC tidemark::profiler PRIVATE tidemark_fmt ${CMAKE_DL_LIBS})
set_target_properties(tidemark_torch_abi PROPERTIES POSITION_INDEPENDENT_CODE ON)
tidemark_unity(tidemark_torch_abi)

target_sources(tidemark_framework_watch PRIVATE device_trace.cpp trace_origins.cpp)
target_link_libraries(tidemark_framework_watch PUBLIC tidemark_torch_abi)
target_sources(tidemark_frameworks PRIVATE attach.cpp)
