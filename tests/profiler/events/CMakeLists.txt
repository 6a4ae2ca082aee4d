add_executable(recorded_program recorded_program.cpp)
target_link_libraries(recorded_program PRIVATE tidemark::runtime Threads::Threads)
tidemark_place_check(recorded_program)

# A library that is unloaded while its block lives on.
add_library(passing_library MODULE passing_library.cpp)
target_link_libraries(passing_library PRIVATE tidemark::runtime)
tidemark_place_check(passing_library)

tidemark_test(events_test
  ../../runtime/allocator/random_program.cpp
  attach_test.cpp
  file_test.cpp
  heaps_test.cpp
  origin_test.cpp
  process_test.cpp
  reader.cpp)
target_link_libraries(events_test PRIVATE simulator tidemark::ops ${CMAKE_DL_LIBS})
add_dependencies(events_test passing_library recorded_program tidemark-replay)
