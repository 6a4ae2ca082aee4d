# CUPTI's headers alone: the library is loaded when it is first wanted.
target_sources(tidemark_profiler PRIVATE client.cpp library.cpp)
target_include_directories(tidemark_profiler SYSTEM PRIVATE "${TIDEMARK_CUPTI_HEADERS}" ${CUDAToolkit_INCLUDE_DIRS})
