target_sources(tidemark_ops PRIVATE elementwise.cpp)
