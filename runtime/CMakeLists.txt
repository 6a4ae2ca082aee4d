find_package(tsl-robin-map 1 REQUIRED)

add_subdirectory(src/device)

tidemark_library(runtime $<TARGET_OBJECTS:tidemark_device>)
target_link_libraries(tidemark_runtime PUBLIC tidemark::profiler)

add_subdirectory(src/replay)
