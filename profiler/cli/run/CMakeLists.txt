# The part of the `tidemark` command that is `tidemark run`.
# What runs in the command's processes is in profiler/src/session/.
add_library(tidemark_launcher OBJECT
  child.cpp
  earlier_recordings.cpp
  group_signal_probe.cpp
  idle_recordings.cpp
  kept_recordings.cpp
  plan.cpp
  process_registry.cpp
  process_summary.cpp
  run.cpp
  run_folder.cpp
  run_summary.cpp
  scrape.cpp
  signals.cpp
  summary_collector.cpp
  summary_page.cpp)
target_include_directories(tidemark_launcher PRIVATE ../.. ../../src)
target_link_libraries(tidemark_launcher PRIVATE tidemark::reading tidemark_fmt prometheus-cpp::core)
tidemark_unity(tidemark_launcher)
target_link_libraries(tidemark PRIVATE tidemark_launcher)
