tidemark_test(ops_blas_test level1_test.cpp lifetime_test.cpp matrices_test.cpp resources_test.cpp)
target_link_libraries(ops_blas_test PRIVATE ops_test_support)

if(TIDEMARK_CUDA)
  target_sources(ops_blas_test PRIVATE cublas_test.cpp)
  target_link_libraries(ops_blas_test PRIVATE CUDA::cublas)
endif()
