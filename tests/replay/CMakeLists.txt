find_package(zstd 1.5 REQUIRED)

tidemark_test(trace_test trace_test.cpp trace_errors_test.cpp)
target_link_libraries(trace_test PRIVATE tidemark_trace zstd::libzstd_shared)
