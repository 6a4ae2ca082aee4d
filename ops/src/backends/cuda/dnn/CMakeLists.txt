target_sources(tidemark_ops_cuda PRIVATE convolution.cpp dnn.cpp layers.cpp lrn.cu)
