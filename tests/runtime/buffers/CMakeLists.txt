tidemark_test(buffer_test
  access_test.cpp
  capture_test.cpp
  coherence_test.cpp
  conflict_test.cpp
  element_test.cpp
  gpu_test.cpp
  independence_test.cpp
  relocation_test.cpp
  spill_test.cpp)
target_link_libraries(buffer_test PRIVATE simulator)
