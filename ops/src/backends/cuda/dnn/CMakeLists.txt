target_sources(tidemark_ops_cuda PRIVATE convolution.cpp cudnn.cpp dnn.cpp layers.cpp)
