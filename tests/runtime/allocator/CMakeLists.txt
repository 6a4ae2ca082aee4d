tidemark_test(placement_test placement_test.cpp NOT_UNDER_TSAN *)
target_link_libraries(placement_test PRIVATE tidemark_placement)

add_executable(exit_with_owners exit_with_owners.cpp)
target_link_libraries(exit_with_owners PRIVATE tidemark::runtime Threads::Threads)
tidemark_place_check(exit_with_owners)

tidemark_test(allocator_test
  blocks_test.cpp
  capture_test.cpp
  debug_test.cpp
  framework_test.cpp
  holes_test.cpp
  options_test.cpp
  pages_test.cpp
  pressure_test.cpp
  process_test.cpp
  random_program.cpp
  random_test.cpp
  segments_test.cpp
  size_class_cache_test.cpp
  stitching_test.cpp
  streams_test.cpp
  threads_test.cpp
  unscoped_capture_test.cpp
  NOT_UNDER_TSAN Random.* Holes.* StitchingOnTheHost.*)
target_link_libraries(allocator_test PRIVATE simulator tidemark_trace)
add_dependencies(allocator_test exit_with_owners)

if(TIDEMARK_CUDA)
  add_library(test_kernels STATIC kernels.cu)
  target_include_directories(test_kernels PRIVATE ../..)
  target_link_libraries(test_kernels PUBLIC CUDA::cudart_static)

  tidemark_test(kernel_test gpu_test.cpp)
  target_link_libraries(kernel_test PRIVATE tidemark::runtime test_kernels)

  add_executable(misuse_memory misuse_memory.cpp)
  target_include_directories(misuse_memory PRIVATE ../..)
  target_link_libraries(misuse_memory PRIVATE tidemark::runtime test_kernels)
  tidemark_place_check(misuse_memory)
  tidemark_python_tests()
endif()
