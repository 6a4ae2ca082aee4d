target_sources(tidemark_ops_host PRIVATE convolution.cpp dnn.cpp layers.cpp pooling.cpp tiles.cpp)
