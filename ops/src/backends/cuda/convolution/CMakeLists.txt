target_sources(tidemark_ops_cuda PRIVATE
  algorithms.cpp
  convolver.cpp
  cudnn_engines.cpp
  depthwise.cpp
  depthwise.cu
  finish.cu
  gemm.cpp
  im2col.cpp
  im2col.cu
  matmul.cpp
  tuner.cpp)
