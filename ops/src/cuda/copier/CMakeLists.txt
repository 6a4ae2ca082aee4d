target_sources(tidemark_ops_cuda PRIVATE copier.cpp)
