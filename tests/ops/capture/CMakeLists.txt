tidemark_test(ops_capture_test scope_test.cpp)
target_link_libraries(ops_capture_test PRIVATE ops_test_support)

if(TIDEMARK_CUDA)
  target_sources(ops_capture_test PRIVATE graph_test.cpp ../dnn/layer_cases.cpp)
  target_link_libraries(ops_capture_test PRIVATE demo_graph)
endif()
