add_library(tidemark_nvidia_libraries INTERFACE)
target_include_directories(tidemark_nvidia_libraries SYSTEM INTERFACE ${TIDEMARK_CUDNN_HEADERS})
target_link_libraries(tidemark_nvidia_libraries INTERFACE
  CUDA::cudart_static CUDA::cublas CUDA::cublasLt CUDA::cusolver ${TIDEMARK_CUDNN})

tidemark_provider(cuda cudnn.cpp provider.cpp vendor.cpp)
target_link_libraries(tidemark_ops_cuda PRIVATE tidemark_nvidia_libraries)
set_target_properties(tidemark_ops_cuda PROPERTIES CUDA_VISIBILITY_PRESET hidden)
target_compile_options(tidemark_ops_cuda PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr>)

foreach(family blas convolution copier dnn elementwise lapack pooling reducer softmax)
  add_subdirectory(${family})
endforeach()
