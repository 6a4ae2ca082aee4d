target_sources(tidemark_ops_cuda PRIVATE lapack.cpp)
