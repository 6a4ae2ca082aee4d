cmake_minimum_required(VERSION 3.25)
project(tidemark VERSION 0.1.0 DESCRIPTION "A GPU memory runtime that explains itself" LANGUAGES CXX)

option(TIDEMARK_CUDA "Build the CUDA device and mark calls with NVTX" ON)
option(TIDEMARK_VIEWER "Build tidemark-view" ${PROJECT_IS_TOP_LEVEL})
option(TIDEMARK_TESTS "Build the tests and examples" ${PROJECT_IS_TOP_LEVEL})
option(TIDEMARK_BENCHMARKS "Build the benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(TIDEMARK_UNITY "Compile the files of a folder together" ON)

include(cmake/Targets.cmake)

find_package(Threads REQUIRED)
find_package(CLI11 2 REQUIRED)
find_package(fmt 10 REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
if(TIDEMARK_CUDA)
  find_package(CUDAToolkit 13 REQUIRED)
  # Machine code for each family, because a driver cannot compile PTX from a newer toolkit.
  if(NOT DEFINED ENV{CUDAARCHS})
    set(CMAKE_CUDA_ARCHITECTURES 75-real 80-real 90-real 100-real 120-real CACHE STRING "GPUs to build kernels for")
  endif()
  enable_language(CUDA)
  # CMake knows these from 3.25.2 on, and Debian 12 has 3.25.1.
  set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
  set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
endif()

add_subdirectory(profiler)
add_subdirectory(runtime)
add_subdirectory(ops)
if(TIDEMARK_VIEWER)
  add_subdirectory(viewer)
endif()
add_subdirectory(examples/demo)

tidemark_component(checks)
if(TIDEMARK_TESTS)
  enable_testing()
  # For the C API's example and tests.
  enable_language(C)
  set(CMAKE_C_STANDARD 99)
  set(CMAKE_C_EXTENSIONS OFF)
  add_compile_options("$<$<COMPILE_LANGUAGE:C>:-Wall;-Wextra;-Wpedantic;-Wshadow;-Wconversion;-Wstrict-prototypes>")
  add_subdirectory(tests)
  add_subdirectory(examples)
endif()
if(TIDEMARK_BENCHMARKS)
  add_subdirectory(benchmarks)
endif()

# The build tree is laid out like an installation, so programs find the traces from their own place in either.
file(COPY benchmarks/traces DESTINATION "${PROJECT_BINARY_DIR}/share/tidemark")
install(DIRECTORY benchmarks/traces DESTINATION share/tidemark COMPONENT replay)
install(FILES LICENSE DESTINATION share/doc/tidemark COMPONENT license)
