target_sources(tidemark_ops PRIVATE convolution.cpp images.cpp layers.cpp pass.cpp pointwise.cpp pooling.cpp tensor_ops.cpp)
