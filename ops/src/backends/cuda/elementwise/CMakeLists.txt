target_sources(tidemark_ops_cuda PRIVATE elementwise.cpp map.cu)
