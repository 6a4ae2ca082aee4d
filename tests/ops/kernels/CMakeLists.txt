tidemark_test(ops_kernels_test
  elementwise_test.cpp
  huge_test.cpp
  reduce_test.cpp
  reuse_test.cpp
  shapes_test.cpp
  tad_test.cpp)
target_link_libraries(ops_kernels_test PRIVATE ops_test_support)
