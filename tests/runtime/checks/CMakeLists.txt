tidemark_test(call_log_test call_log_test.cpp)
target_link_libraries(call_log_test PRIVATE tidemark::profiler nlohmann_json::nlohmann_json)

# The library does not export CheckState, whose bound no test could reach with lines of its own.
tidemark_test(checks_test
  finite_test.cpp
  locality_test.cpp
  logged_calls_test.cpp
  modes_test.cpp
  span_at_test.cpp
  "${PROJECT_SOURCE_DIR}/runtime/src/locality/check_state.cpp")
target_link_libraries(checks_test PRIVATE simulator tidemark_placement nlohmann_json::nlohmann_json)

if(TIDEMARK_CUDA)
  tidemark_test(checks_gpu_test gpu_test.cpp)
  target_link_libraries(checks_gpu_test PRIVATE tidemark::runtime CUDA::cudart_static nlohmann_json::nlohmann_json)
endif()
