find_package(benchmark 1.7 REQUIRED)

add_executable(tidemark-benchmark cases.cpp main.cpp)
target_link_libraries(tidemark-benchmark PRIVATE tidemark_trace tidemark::reading tidemark::runtime
  benchmark::benchmark CLI11::CLI11 Threads::Threads ${CMAKE_DL_LIBS})
if(TIDEMARK_CUDA)
  target_sources(tidemark-benchmark PRIVATE cuda_async_contender.cpp)
  target_link_libraries(tidemark-benchmark PRIVATE CUDA::cudart_static)
endif()
tidemark_place_check(tidemark-benchmark)

if(TIDEMARK_CUDA)
  add_library(benchmark_kernels STATIC buffers/kernels.cu)
  target_include_directories(benchmark_kernels PUBLIC .)
  target_link_libraries(benchmark_kernels PUBLIC CUDA::cudart_static)

  add_executable(tidemark-buffer-benchmark buffers/main.cpp buffers/overheads.cpp buffers/transfers.cpp)
  target_link_libraries(tidemark-buffer-benchmark PRIVATE benchmark_kernels tidemark::runtime benchmark::benchmark)
  tidemark_place_check(tidemark-buffer-benchmark)

  add_executable(tidemark-op-benchmark ops/cases.cpp ops/cublas_axpy.cpp ops/main.cpp)
  target_include_directories(tidemark-op-benchmark PRIVATE .)
  target_link_libraries(tidemark-op-benchmark PRIVATE demo_graph nlohmann_json::nlohmann_json CUDA::cublas)
  tidemark_place_check(tidemark-op-benchmark)
endif()

add_subdirectory(recordings)
if(TIDEMARK_VIEWER AND TIDEMARK_TESTS) # it makes its heaps as the tests do
  add_subdirectory(viewer)
endif()

# compare.py, and the sources of the PyTorch module that it compiles where it runs.
install(PROGRAMS compare.py compare_drop_in.py compare_overflow.py compare_training.py record_trace.py scaling.py
  DESTINATION libexec/tidemark COMPONENT checks EXCLUDE_FROM_ALL)
install(FILES buffer_comparison.py comparison.py contender.hpp cuda_contender.hpp drop_in_workloads.py op_cases.py
  op_cases.txt op_comparison.py
  overflow_workloads.py plain_cuda.hpp pytorch_contender.cpp pytorch_ops.py resnet_steps.py run_comparison.py samples.py tensor_steps.py
  trace_workloads.py training_comparison.py training_workloads.py DESTINATION libexec/tidemark COMPONENT checks EXCLUDE_FROM_ALL)
