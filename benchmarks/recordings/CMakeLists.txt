add_executable(tidemark-recording-benchmark main.cpp)
target_link_libraries(tidemark-recording-benchmark PRIVATE tidemark::reading tidemark_fmt)
tidemark_place_check(tidemark-recording-benchmark)

add_executable(tidemark-crowd-benchmark crowds.cpp)
target_link_libraries(tidemark-crowd-benchmark PRIVATE tidemark::reading tidemark::runtime tidemark_fmt)
tidemark_place_check(tidemark-crowd-benchmark)
