tidemark_test(ops_dnn_test
  convolution_test.cpp
  every_layer_test.cpp
  layer_cases.cpp
  layers_test.cpp
  splitting_test.cpp
  tensor_ops_test.cpp)
target_include_directories(ops_dnn_test PRIVATE "${PROJECT_SOURCE_DIR}/ops/src")
target_link_libraries(ops_dnn_test PRIVATE ops_test_support)

if(TIDEMARK_CUDA)
  target_sources(ops_dnn_test PRIVATE gpu/provider_test.cpp gpu/vendor_test.cpp)
  target_link_libraries(ops_dnn_test PRIVATE tidemark_nvidia_libraries)
endif()
