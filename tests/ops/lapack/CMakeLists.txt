tidemark_test(ops_lapack_test factors_test.cpp failures_test.cpp solvers_test.cpp)
target_link_libraries(ops_lapack_test PRIVATE ops_test_support)

if(TIDEMARK_CUDA)
  target_sources(ops_lapack_test PRIVATE cusolver_test.cpp)
  target_link_libraries(ops_lapack_test PRIVATE CUDA::cusolver)
endif()
