tidemark_test(ops_dnn_test
  bounded_cache_test.cpp
  convolution_test.cpp
  every_layer_test.cpp
  layer_cases.cpp
  layers_test.cpp
  pooling_test.cpp
  softmax_test.cpp
  splitting_test.cpp
  tensor_ops_test.cpp)
# The GPU's planner needs no GPU, but is inside a module.
target_sources(ops_dnn_test PRIVATE "${PROJECT_SOURCE_DIR}/ops/src/backends/cuda/softmax/softmax_planner.cpp")
target_include_directories(ops_dnn_test PRIVATE "${PROJECT_SOURCE_DIR}/ops/src")
target_link_libraries(ops_dnn_test PRIVATE ops_test_support)

if(TIDEMARK_CUDA)
  target_sources(ops_dnn_test PRIVATE gpu/provider_test.cpp)

  # A convolution's algorithms are inside the module, which runs only the fastest.
  tidemark_test(ops_convolution_test gpu/algorithms_test.cpp gpu/convolver_test.cpp layer_cases.cpp)
  target_include_directories(ops_convolution_test PRIVATE "${PROJECT_SOURCE_DIR}/ops/src")
  target_link_libraries(ops_convolution_test PRIVATE
    $<TARGET_OBJECTS:tidemark_ops_cuda> demo_graph ops_test_support tidemark_nvidia_libraries)
endif()
