find_package(zstd 1.5 REQUIRED)

tidemark_test(trace_test fuzz_target.cpp fuzz_test.cpp trace_test.cpp trace_errors_test.cpp NOT_UNDER_TSAN *)
target_link_libraries(trace_test PRIVATE tidemark_trace zstd::libzstd_shared)

tidemark_test(replay_test bundled_traces_test.cpp command_test.cpp)
target_link_libraries(replay_test PRIVATE
  tidemark_trace tidemark::runtime nlohmann_json::nlohmann_json zstd::libzstd_shared)
add_dependencies(replay_test tidemark tidemark-replay)

tidemark_place_files(share/tidemark/logs samples/two_streams.csv samples/two_streams.csv.zst COMPONENT checks)
