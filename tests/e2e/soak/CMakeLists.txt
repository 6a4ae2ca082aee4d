add_executable(soak
  accounts.cpp
  blocks.cpp
  buffers.cpp
  compute.cpp
  footprint.cpp
  main.cpp
  patterns.cpp
  tally.cpp
  visitors.cpp
  watchdog.cpp
  worker.cpp)
target_link_libraries(soak PRIVATE tidemark::ops test_support)
target_compile_options(soak PRIVATE $<$<CONFIG:Release>:-O1>)
# Most of a run goes on making and comparing patterns.
set_source_files_properties(patterns.cpp PROPERTIES COMPILE_OPTIONS -O3 SKIP_PRECOMPILE_HEADERS ON)
add_dependencies(soak tidemark)
if(TIDEMARK_CUDA)
  target_link_libraries(soak PRIVATE test_kernels)
endif()
tidemark_place_check(soak)

add_test(NAME soak COMMAND soak host 2)
# Its threads fill any machine, and a viewer waits only so long for an answer.
set_tests_properties(soak PROPERTIES RUN_SERIAL ON)
tidemark_python_tests()
