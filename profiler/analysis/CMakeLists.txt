# What the tools need to read a stream. It is apart so that a watched program does not load it.
add_library(tidemark_reading STATIC)
add_library(tidemark::reading ALIAS tidemark_reading)
target_include_directories(tidemark_reading PRIVATE .. ../src)
target_link_libraries(tidemark_reading PUBLIC tidemark::profiler PRIVATE tidemark_fmt Threads::Threads)
tidemark_unity(tidemark_reading)

add_subdirectory(reader)
add_subdirectory(findings)
add_subdirectory(report)
