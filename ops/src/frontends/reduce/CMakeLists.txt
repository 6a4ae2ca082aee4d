target_sources(tidemark_ops PRIVATE reduce.cpp tad.cpp)
