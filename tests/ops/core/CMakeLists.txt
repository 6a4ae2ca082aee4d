tidemark_test(ops_core_test
  convert_test.cpp
  device_group_test.cpp
  host_data_test.cpp
  path_test.cpp
  tensor_test.cpp
  timing_test.cpp)
target_link_libraries(ops_core_test PRIVATE ops_test_support)
