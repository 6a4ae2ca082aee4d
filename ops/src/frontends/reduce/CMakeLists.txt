target_sources(tidemark_ops PRIVATE folding.cpp reduce.cpp tad.cpp)
