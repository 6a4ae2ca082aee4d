target_sources(tidemark_ops_cuda PRIVATE pool.cu pooling_planner.cpp)
