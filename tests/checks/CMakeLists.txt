tidemark_test(call_log_test call_log_test.cpp)
target_link_libraries(call_log_test PRIVATE tidemark::profiler nlohmann_json::nlohmann_json)
