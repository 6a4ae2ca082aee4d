add_executable(tidemark-viewer-benchmark frames.cpp)
target_link_libraries(tidemark-viewer-benchmark PRIVATE tidemark_viewer recording_test_support Threads::Threads)
tidemark_place_check(tidemark-viewer-benchmark)
