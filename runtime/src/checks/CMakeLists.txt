target_sources(tidemark_runtime PRIVATE finite.cpp locality.cpp)
