tidemark_library(profiler src/version.cpp)
target_compile_definitions(tidemark_profiler PRIVATE TIDEMARK_VERSION="${PROJECT_VERSION}")
