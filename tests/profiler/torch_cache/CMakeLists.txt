tidemark_test(torch_cache_test ../events/reader.cpp backlog_test.cpp cache_heap_test.cpp cache_oom_test.cpp
  device_trace_test.cpp sampled_cache_test.cpp)
target_link_libraries(torch_cache_test PRIVATE tidemark_framework_watch tidemark::reading tidemark::runtime)

# It is found by PyTorch's name for that library.
add_library(torch_stand_in MODULE stand_in.cpp)
target_include_directories(torch_stand_in PRIVATE "${PROJECT_SOURCE_DIR}/profiler")
target_link_options(torch_stand_in PRIVATE LINKER:-soname,libtorch_cuda.so)
set_target_properties(torch_stand_in PROPERTIES CXX_VISIBILITY_PRESET default)
tidemark_place_check(torch_stand_in)

tidemark_python_tests()
