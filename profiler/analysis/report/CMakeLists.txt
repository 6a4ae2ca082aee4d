target_sources(tidemark_reading PRIVATE
  driver_tables.cpp
  export_csv.cpp
  export_perfetto.cpp
  json.cpp
  kernel_costs.cpp
  page.cpp
  tables.cpp
  wording.cpp)
target_link_libraries(tidemark_reading PRIVATE nlohmann_json::nlohmann_json)
