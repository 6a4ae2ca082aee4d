target_sources(tidemark_profiler PRIVATE
  launching.cpp
  names.cpp
  request.cpp
  totals.cpp
  tracer.cpp
  launch_correlator.cpp)
if(TIDEMARK_CUDA)
  target_sources(tidemark_profiler PRIVATE cupti_feed.cpp cupti_records.cpp)
else()
  target_sources(tidemark_profiler PRIVATE no_feed.cpp)
endif()
