target_sources(tidemark_ops_cuda PRIVATE planner.cpp reduce.cu reducer.cpp)
