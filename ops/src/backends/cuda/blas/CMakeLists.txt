target_sources(tidemark_ops_cuda PRIVATE blas.cpp count_from_zero.cu handle.cpp)
