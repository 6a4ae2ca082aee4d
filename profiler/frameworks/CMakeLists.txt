# What the Python package loads to see inside a framework that keeps its own allocator. It needs neither a framework nor
# CUDA to build. The logic is a target of its own so that tests can drive it.
add_library(tidemark_framework_watch OBJECT cache_blocks.cpp cache_heap.cpp cache_oom.cpp sampled_cache.cpp)
target_include_directories(tidemark_framework_watch PUBLIC .. ../src)
target_link_libraries(tidemark_framework_watch PUBLIC tidemark::profiler tidemark_fmt tsl::robin_map ${CMAKE_DL_LIBS})
tidemark_unity(tidemark_framework_watch)

# It is never unloaded, as the frameworks keep pointers into it.
add_library(tidemark_frameworks MODULE)
target_link_libraries(tidemark_frameworks PRIVATE tidemark_framework_watch ${CMAKE_DL_LIBS})
target_link_options(tidemark_frameworks PRIVATE LINKER:-z,nodelete)
set_target_properties(tidemark_frameworks PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")
tidemark_export_only(tidemark_frameworks tidemark_*)
tidemark_unity(tidemark_frameworks)
install(TARGETS tidemark_frameworks LIBRARY DESTINATION lib)

add_subdirectory(attribution)
add_subdirectory(python)
add_subdirectory(torch)
