add_executable(tidemark-recording-benchmark main.cpp)
target_link_libraries(tidemark-recording-benchmark PRIVATE tidemark::reading tidemark_fmt)
tidemark_place_check(tidemark-recording-benchmark)
