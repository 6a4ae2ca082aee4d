cmake_minimum_required(VERSION 3.25)
project(tidemark VERSION 0.2.0 DESCRIPTION "A GPU memory runtime that explains itself" LANGUAGES CXX)

include(CMakeDependentOption)

# Inside another project, the default is the two libraries that need least.
set(alone ${PROJECT_IS_TOP_LEVEL})
option(TIDEMARK_CUDA "Build the CUDA device and mark calls with NVTX" ON)
option(TIDEMARK_RUNTIME "Build tidemark::runtime" ON)
cmake_dependent_option(TIDEMARK_OPS "Build tidemark::ops" ${alone} TIDEMARK_RUNTIME OFF)
option(TIDEMARK_TOOLS "Build the tidemark command" ${alone})
cmake_dependent_option(TIDEMARK_VIEWER "Build tidemark-view" ${alone} TIDEMARK_TOOLS OFF)
cmake_dependent_option(TIDEMARK_TESTS "Build the tests and examples" ${alone} "TIDEMARK_OPS;TIDEMARK_TOOLS" OFF)
cmake_dependent_option(TIDEMARK_BENCHMARKS "Build the benchmarks" ${alone} "TIDEMARK_OPS;TIDEMARK_TOOLS" OFF)
cmake_dependent_option(TIDEMARK_INSTALL "Install Tidemark with the project that has it inside" OFF "NOT alone" ON)
option(TIDEMARK_UNITY "Compile the files of a folder together" ON)
option(TIDEMARK_PRECOMPILE "Precompile the headers of the standard library, fmt and GoogleTest" OFF)

include(cmake/Dependencies.cmake)
include(cmake/Targets.cmake)

# Every package has this one, so what a folder does not assign is never left out.
tidemark_component(common)

# Only the ops have kernels.
if(TIDEMARK_CUDA AND TIDEMARK_OPS)
  # Machine code for each family, because a driver cannot compile PTX from a newer toolkit.
  # A parent makes its own choice.
  if(alone AND NOT DEFINED ENV{CUDAARCHS})
    set(CMAKE_CUDA_ARCHITECTURES 75-real 80-real 90-real 100-real 120-real CACHE STRING "GPUs to build kernels for")
  endif()
  enable_language(CUDA)
  # CMake knows these from 3.25.2 on, and Debian 12 has 3.25.1.
  set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
  set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
endif()

add_subdirectory(profiler)
if(TIDEMARK_RUNTIME)
  add_subdirectory(runtime)
endif()
if(TIDEMARK_OPS)
  add_subdirectory(ops)
endif()
if(TIDEMARK_VIEWER)
  add_subdirectory(viewer)
endif()
if(TIDEMARK_OPS AND TIDEMARK_TOOLS)
  add_subdirectory(examples/demo)
endif()
add_subdirectory(examples/fleet)

include(cmake/Config.cmake)
install(FILES LICENSE DESTINATION share/doc/tidemark)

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

# The tests have theirs already. For the rest, they repay only in a build that spends no time on optimising.
if(CMAKE_BUILD_TYPE STREQUAL "Debug")
  tidemark_precompiled_headers(tidemark_headers ${tidemark_common_headers})
  tidemark_reuse_headers_below("${PROJECT_SOURCE_DIR}" tidemark_headers)
endif()
