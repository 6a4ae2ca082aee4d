# A project of its own that uses Tidemark, in either of two ways:
#
#   cmake -S examples/consumer -B out -DCMAKE_PREFIX_PATH=FOLDER     an installation, the unpacked package or a build tree
#   cmake -S examples/consumer -B out -DGIT_URL=URL -DGIT_TAG=TAG    the source, built with this project's compiler

cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES CXX)

if(GIT_URL)
  include(FetchContent)
  FetchContent_Declare(tidemark GIT_REPOSITORY ${GIT_URL} GIT_TAG ${GIT_TAG})
  FetchContent_MakeAvailable(tidemark)
else()
  find_package(tidemark 0.1 REQUIRED)
endif()

add_executable(own_allocator ../own_allocator.cpp)
target_link_libraries(own_allocator PRIVATE tidemark::profiler)

add_executable(two_streams ../two_streams.cpp)
target_link_libraries(two_streams PRIVATE tidemark::runtime)
