target_sources(tidemark_reading PRIVATE
  comparison.cpp
  detectors.cpp
  devices.cpp
  finding.cpp
  flame_graph.cpp
  heap_changes.cpp
  leak_rules.cpp
  leaks.cpp
  libraries.cpp
  locality.cpp
  ooms.cpp
  owners.cpp
  peaks.cpp
  site_families.cpp
  summary.cpp
  trend.cpp
  wording.cpp)
