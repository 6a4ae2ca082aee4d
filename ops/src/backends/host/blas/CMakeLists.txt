target_sources(tidemark_ops_host PRIVATE blas.cpp gate.cpp)
