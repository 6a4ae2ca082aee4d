tidemark_component(command)
tidemark_program(tidemark
  arguments.cpp
  check.cpp
  comparison.cpp
  diff.cpp
  driver_tables.cpp
  export.cpp
  export_csv.cpp
  export_perfetto.cpp
  heap_changes.cpp
  json.cpp
  kernel_costs.cpp
  kernels.cpp
  main.cpp
  page.cpp
  peaks.cpp
  report.cpp
  summary.cpp
  tables.cpp
  terminal.cpp
  top.cpp
  top_frame.cpp
  top_watch.cpp
  wording.cpp)
target_include_directories(tidemark PRIVATE ..)
target_link_libraries(tidemark PRIVATE tidemark::reading CLI11::CLI11 nlohmann_json::nlohmann_json)
