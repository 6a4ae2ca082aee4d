target_sources(tidemark_ops_cuda PRIVATE clear_non_finite.cu clear_triangle.cu handle.cpp lapack.cpp)
