add_library(recording_test_support STATIC script.cpp)
target_include_directories(recording_test_support PUBLIC ../..)
target_link_libraries(recording_test_support PUBLIC tidemark::profiler)
target_compile_options(recording_test_support PRIVATE $<$<CONFIG:Release>:-O1>)

find_package(ZLIB REQUIRED)
find_package(zstd 1.5 REQUIRED)

tidemark_test(recording_test
  curves_test.cpp
  format_test.cpp
  fuzz_target.cpp
  fuzz_test.cpp
  history_test.cpp
  model_test.cpp
  reference.cpp
  sample_test.cpp
  source_test.cpp
  stacks_test.cpp
  streams.cpp
  NOT_UNDER_TSAN Curves.* Format.* Fuzz.* History.* Model.* Sample.* Stacks.*)
target_include_directories(recording_test PRIVATE "${PROJECT_SOURCE_DIR}/profiler" "${PROJECT_SOURCE_DIR}/profiler/src")
target_link_libraries(recording_test PRIVATE recording_test_support tidemark::reading ZLIB::ZLIB zstd::libzstd_shared)

# What the stacks test resolves: a library with lines and a build id, whatever the build's own flags.
add_library(recording_test_library SHARED library/caller.cpp)
target_compile_options(recording_test_library PRIVATE -g -O1 -fno-optimize-sibling-calls)
target_link_options(recording_test_library PRIVATE LINKER:--build-id=0x0123456789abcdef)
tidemark_place_check(recording_test_library)
target_link_libraries(recording_test PRIVATE recording_test_library ${CMAKE_DL_LIBS})

file(COPY samples/ DESTINATION "${PROJECT_BINARY_DIR}/share/tidemark/recordings")
install(DIRECTORY samples/ DESTINATION share/tidemark/recordings COMPONENT checks EXCLUDE_FROM_ALL)
