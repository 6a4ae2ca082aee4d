target_sources(tidemark_reading PRIVATE
  calls.cpp checks.cpp devices.cpp kernels.cpp leftovers.cpp libraries.cpp owners.cpp series.cpp
  site_families.cpp)
