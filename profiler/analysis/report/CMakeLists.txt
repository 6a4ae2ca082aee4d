target_sources(tidemark_reading PRIVATE
  device_trace.cpp
  diff.cpp
  driver_tables.cpp
  export_csv.cpp
  export_perfetto.cpp
  export_snapshot.cpp
  finding_table.cpp
  html.cpp
  job.cpp
  json.cpp
  kernel_costs.cpp
  page.cpp
  live_holders.cpp
  pickler.cpp
  report.cpp
  tables.cpp
  text.cpp
  wording.cpp)
target_link_libraries(tidemark_reading PRIVATE nlohmann_json::nlohmann_json)

add_subdirectory(html)
