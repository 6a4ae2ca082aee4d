find_package(benchmark 1.7 REQUIRED)

add_executable(tidemark-benchmark allocator/cases.cpp allocator/interfaces.cpp allocator/main.cpp)
target_include_directories(tidemark-benchmark PRIVATE .)
target_link_libraries(tidemark-benchmark PRIVATE tidemark_trace tidemark::reading tidemark::runtime
  benchmark::benchmark CLI11::CLI11 Threads::Threads ${CMAKE_DL_LIBS})
if(TIDEMARK_CUDA)
  target_sources(tidemark-benchmark PRIVATE allocator/cuda_async_contender.cpp allocator/thrust_cases.cu)
  target_include_directories(tidemark-benchmark SYSTEM PRIVATE "${TIDEMARK_CCCL_HEADERS}")
  target_compile_definitions(tidemark-benchmark PRIVATE LIBCUDACXX_ENABLE_EXPERIMENTAL_MEMORY_RESOURCE)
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

if(TIDEMARK_TESTS)
  # It holds no time to a bar, and only shows that the scripts still fit the programs.
  add_test(NAME benchmark.compare COMMAND python3 -B "${CMAKE_CURRENT_SOURCE_DIR}/compare.py" --figures --rounds 1
    --program $<TARGET_FILE:tidemark-benchmark> --allocator footprint python command)
  set_tests_properties(benchmark.compare PROPERTIES ENVIRONMENT CUDA_VISIBLE_DEVICES=)
endif()

add_subdirectory(recordings)
if(TIDEMARK_VIEWER AND TIDEMARK_TESTS) # it makes its heaps as the tests do
  add_subdirectory(viewer)
endif()

# The scripts, and the sources of the peers' modules, which compare.py compiles where it runs.
install(DIRECTORY ./ DESTINATION libexec/tidemark USE_SOURCE_PERMISSIONS COMPONENT checks EXCLUDE_FROM_ALL
  FILES_MATCHING REGEX "(\\.py|_cases\\.txt|/plain_cuda\\.hpp|/(cuda_)?contender\\.hpp|/(pytorch|rmm)_contender\\.cpp)$"
  REGEX "/(render_results\\.py|buffers|ops|recordings|results|traces|viewer|__pycache__)$" EXCLUDE)
