find_package(benchmark 1.7 REQUIRED)

add_executable(tidemark-benchmark cases.cpp main.cpp)
target_link_libraries(tidemark-benchmark PRIVATE tidemark_trace tidemark::runtime benchmark::benchmark CLI11::CLI11
  Threads::Threads ${CMAKE_DL_LIBS})
if(TIDEMARK_CUDA)
  target_sources(tidemark-benchmark PRIVATE cuda_async_contender.cpp)
  target_link_libraries(tidemark-benchmark PRIVATE CUDA::cudart_static)
endif()
tidemark_place_check(tidemark-benchmark)

# compare.py, and the sources of the PyTorch module that it compiles where it runs.
install(PROGRAMS compare.py record_trace.py DESTINATION libexec/tidemark COMPONENT checks EXCLUDE_FROM_ALL)
install(FILES comparison.py contender.hpp cuda_contender.hpp pytorch_contender.cpp
  DESTINATION libexec/tidemark COMPONENT checks EXCLUDE_FROM_ALL)
