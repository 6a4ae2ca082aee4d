target_sources(tidemark_ops_cuda PRIVATE softmax.cu softmax_planner.cpp)
