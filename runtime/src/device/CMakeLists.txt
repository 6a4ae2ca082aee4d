add_library(tidemark_device OBJECT devices.cpp)
target_include_directories(tidemark_device PRIVATE .. ../../include)
target_link_libraries(tidemark_device PRIVATE tidemark::profiler fmt::fmt-header-only)
