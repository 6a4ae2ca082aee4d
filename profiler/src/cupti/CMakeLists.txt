# CUPTI's headers alone: the library is loaded when it is first wanted.
target_sources(tidemark_profiler PRIVATE
  activity_arbiter.cpp
  client.cpp
  driver_hook.cpp
  interception.cpp
  library.cpp
  search.cpp
  subscription.cpp)
target_include_directories(tidemark_profiler SYSTEM PRIVATE "${TIDEMARK_CUPTI_HEADERS}" ${CUDAToolkit_INCLUDE_DIRS})
