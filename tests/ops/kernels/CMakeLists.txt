tidemark_test(ops_kernels_test
  elementwise_test.cpp
  huge_test.cpp
  plan_test.cpp
  reduce_test.cpp
  reuse_test.cpp
  shapes_test.cpp
  tad_test.cpp)
target_link_libraries(ops_kernels_test PRIVATE ops_test_support)

# The GPU's planners need no GPU, but are inside a module.
set(ops "${PROJECT_SOURCE_DIR}/ops/src")
target_sources(ops_kernels_test PRIVATE
  ${ops}/backends/cuda/copier/planner.cpp
  ${ops}/backends/cuda/copier/tiling.cpp
  ${ops}/backends/cuda/reducer/planner.cpp)
target_include_directories(ops_kernels_test PRIVATE ${ops})
