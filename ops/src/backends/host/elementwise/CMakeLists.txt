target_sources(tidemark_ops_host PRIVATE elementwise.cpp)
