tidemark_component(command)
tidemark_program(tidemark
  arguments.cpp
  check.cpp
  diff.cpp
  export.cpp
  kernels.cpp
  main.cpp
  output.cpp
  report.cpp
  top/terminal.cpp
  top/top.cpp
  top/top_frame.cpp
  top/top_watch.cpp)
target_include_directories(tidemark PRIVATE .. ../src)
target_link_libraries(tidemark PRIVATE tidemark::reading CLI11::CLI11 nlohmann_json::nlohmann_json)

add_subdirectory(run)
