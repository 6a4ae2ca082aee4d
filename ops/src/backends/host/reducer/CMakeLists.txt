target_sources(tidemark_ops_host PRIVATE reducer.cpp)
