tidemark_test(relocation_test
  failures_test.cpp
  limit_test.cpp
  overflow_test.cpp
  random_test.cpp
  returns_test.cpp
  sleep_overflow_test.cpp
  sleep_test.cpp
  NOT_UNDER_TSAN *)
target_link_libraries(relocation_test PRIVATE simulator)

tidemark_test(moving_under_load_test under_load_test.cpp)
target_link_libraries(moving_under_load_test PRIVATE tidemark::runtime)
if(TIDEMARK_CUDA)
  target_sources(moving_under_load_test PRIVATE gpu_test.cpp)
  target_link_libraries(moving_under_load_test PRIVATE test_kernels)
endif()
