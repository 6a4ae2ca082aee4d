target_sources(tidemark_ops_cuda PRIVATE convert.cu copier.cpp move.cu planner.cpp tiling.cpp)
