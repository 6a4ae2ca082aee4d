find_path(CUDNN_INCLUDE_DIR cudnn.h HINTS ${CUDAToolkit_INCLUDE_DIRS} REQUIRED)
find_library(CUDNN_LIBRARY cudnn HINTS ${CUDAToolkit_LIBRARY_DIR} REQUIRED)

add_library(tidemark_nvidia_libraries INTERFACE)
target_include_directories(tidemark_nvidia_libraries SYSTEM INTERFACE ${CUDNN_INCLUDE_DIR})
target_link_libraries(tidemark_nvidia_libraries INTERFACE
  CUDA::cudart_static CUDA::cublas CUDA::cusolver ${CUDNN_LIBRARY})

tidemark_provider(cuda provider.cpp vendor.cpp)
target_link_libraries(tidemark_ops_cuda PRIVATE tidemark_nvidia_libraries)
set_target_properties(tidemark_ops_cuda PROPERTIES CUDA_VISIBILITY_PRESET hidden)
target_compile_options(tidemark_ops_cuda PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr>)

foreach(family blas copier dnn elementwise lapack reducer)
  add_subdirectory(${family})
endforeach()
