target_sources(tidemark_reading PRIVATE calls.cpp checks.cpp devices.cpp owners.cpp series.cpp sites.cpp)
