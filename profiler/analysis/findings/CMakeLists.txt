target_sources(tidemark_reading PRIVATE
  calls.cpp
  checks.cpp
  comparison.cpp
  devices.cpp
  heap_changes.cpp
  kernels.cpp
  leftovers.cpp
  libraries.cpp
  owners.cpp
  peaks.cpp
  series.cpp
  site_families.cpp
  summary.cpp)
