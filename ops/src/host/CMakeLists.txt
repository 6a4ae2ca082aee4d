find_package(OpenBLAS REQUIRED)

tidemark_provider(host copier.cpp provider.cpp)
target_include_directories(tidemark_ops_host SYSTEM PRIVATE ${OpenBLAS_INCLUDE_DIRS})
target_link_libraries(tidemark_ops_host PRIVATE ${OpenBLAS_LIBRARIES})

foreach(family blas dnn elementwise lapack reducer)
  add_subdirectory(${family})
endforeach()
