target_sources(tidemark_reading PRIVATE running.cpp)
