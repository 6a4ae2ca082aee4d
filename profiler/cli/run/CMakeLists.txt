# The part of the `tidemark` command that is `tidemark run`.
# What runs in the command's processes is in profiler/src/session/.
add_library(tidemark_launcher OBJECT
  child.cpp
  closing_page.cpp
  earlier_recordings.cpp
  keeping.cpp
  merged.cpp
  outcome.cpp
  outcomes.cpp
  plan.cpp
  roster.cpp
  run.cpp
  run_folder.cpp
  scrape.cpp
  signals.cpp
  tally.cpp
  witness.cpp)
target_include_directories(tidemark_launcher PRIVATE ../.. ../../src)
target_link_libraries(tidemark_launcher PRIVATE tidemark::reading tidemark_fmt prometheus-cpp::core)
tidemark_unity(tidemark_launcher)
target_link_libraries(tidemark PRIVATE tidemark_launcher)
