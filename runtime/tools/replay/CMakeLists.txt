tidemark_component(replay)

# Reads allocation logs, for the replay, the benchmarks and the tests.
add_library(tidemark_trace STATIC line_reader.cpp log_reader.cpp trace.cpp trace_builder.cpp)
target_include_directories(tidemark_trace PUBLIC ../..)
target_link_libraries(tidemark_trace PUBLIC tidemark::profiler PRIVATE tidemark_fmt zstd::libzstd_shared)
tidemark_unity(tidemark_trace)

tidemark_program(tidemark-replay main.cpp player.cpp progress.cpp report.cpp snapshot_trace.cpp)
target_link_libraries(tidemark-replay PRIVATE tidemark_trace tidemark_command tidemark::reading nlohmann_json::nlohmann_json)

# The build tree is laid out like an installation, so programs find the traces from their own place in either.
file(COPY "${PROJECT_SOURCE_DIR}/benchmarks/traces" DESTINATION "${PROJECT_BINARY_DIR}/share/tidemark")
install(DIRECTORY "${PROJECT_SOURCE_DIR}/benchmarks/traces" DESTINATION share/tidemark)
