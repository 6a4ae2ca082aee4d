tidemark_provider(host copier.cpp provider.cpp)
target_include_directories(tidemark_ops_host SYSTEM PRIVATE "${TIDEMARK_CBLAS_HEADERS}" "${TIDEMARK_LAPACKE_HEADERS}")
target_link_libraries(tidemark_ops_host PRIVATE "${TIDEMARK_OPENBLAS}" "${TIDEMARK_LAPACKE}")

foreach(family blas dnn elementwise lapack reducer)
  add_subdirectory(${family})
endforeach()
