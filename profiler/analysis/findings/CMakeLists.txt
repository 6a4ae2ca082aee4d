target_sources(tidemark_reading PRIVATE
  comparison.cpp
  detectors.cpp
  devices.cpp
  finding.cpp
  heap_changes.cpp
  leftovers.cpp
  libraries.cpp
  locality.cpp
  owners.cpp
  peaks.cpp
  site_families.cpp
  summary.cpp
  wording.cpp)
