add_library(dlpack_headers INTERFACE)
target_include_directories(dlpack_headers SYSTEM INTERFACE "${TIDEMARK_DLPACK_HEADERS}")

tidemark_test(adapters_test dlpack_export_test.cpp dlpack_import_test.cpp)
target_link_libraries(adapters_test PRIVATE dlpack_headers ops_test_support)

if(TIDEMARK_CUDA)
  add_library(cccl_headers INTERFACE)
  target_include_directories(cccl_headers SYSTEM INTERFACE "${TIDEMARK_CCCL_HEADERS}" ${CUDAToolkit_INCLUDE_DIRS})
  target_compile_definitions(cccl_headers INTERFACE LIBCUDACXX_ENABLE_EXPERIMENTAL_MEMORY_RESOURCE)
  target_link_libraries(cccl_headers INTERFACE CUDA::cudart_static)

  target_sources(adapters_test PRIVATE memory_resource_test.cpp per_thread_test.cpp)
  set_source_files_properties(per_thread_test.cpp PROPERTIES
    COMPILE_DEFINITIONS CUDA_API_PER_THREAD_DEFAULT_STREAM SKIP_UNITY_BUILD_INCLUSION ON SKIP_PRECOMPILE_HEADERS ON)
  target_link_libraries(adapters_test PRIVATE simulator cccl_headers)

  # Compiling it is the test.
  add_library(default_options OBJECT default_options.cu)
  target_link_libraries(default_options PRIVATE tidemark::ops dlpack_headers)
endif()

tidemark_python_tests()
if(TEST pytest.adapters)
  add_library(dlpack_peer MODULE dlpack_peer.cpp)
  target_link_libraries(dlpack_peer PRIVATE tidemark::ops dlpack_headers)
  target_compile_options(dlpack_peer PRIVATE $<$<CONFIG:Release>:-O1>)
  tidemark_place_check(dlpack_peer)
endif()
