target_sources(tidemark_frameworks PRIVATE exit.cpp)
