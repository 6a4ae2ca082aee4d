find_package(GTest REQUIRED)
include(GoogleTest)

add_library(test_support STATIC support/process.cpp)
target_include_directories(test_support PUBLIC .)
target_link_libraries(test_support PUBLIC GTest::gmock fmt::fmt-header-only)

# A GoogleTest program. Every one is named *_test, which is how a package's are found and run.
function(tidemark_test target)
  add_executable(${target} ${ARGN})
  target_link_libraries(${target} PRIVATE test_support GTest::gmock_main)
  # Tests take longer to optimise than to run.
  target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:-O1>)
  tidemark_place_check(${target})
  gtest_discover_tests(${target} DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES)
endfunction()

add_subdirectory(profiler)
add_subdirectory(simulator)
add_subdirectory(device)
add_subdirectory(allocator)
add_subdirectory(buffer_programs)
add_subdirectory(buffers)
add_subdirectory(codecs)
add_subdirectory(replay)
add_subdirectory(checks)
add_subdirectory(workspaces)
add_subdirectory(ops)
