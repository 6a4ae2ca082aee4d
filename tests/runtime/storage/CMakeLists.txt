find_package(ZLIB REQUIRED)

add_custom_command(
  OUTPUT checkpoint_generated.h
  COMMAND "${TIDEMARK_FLATC}" --cpp --scoped-enums --keep-prefix -I "${PROJECT_SOURCE_DIR}/runtime/include"
    "${CMAKE_CURRENT_SOURCE_DIR}/checkpoint.fbs"
  DEPENDS checkpoint.fbs tidemark_schema
  VERBATIM)
add_custom_target(checkpoint_schema DEPENDS checkpoint_generated.h)
add_dependencies(tidemark_generated checkpoint_schema)

tidemark_test(storage_test
  compression_test.cpp
  constants_test.cpp
  copy_test.cpp
  files_test.cpp
  fuzz_target.cpp
  fuzz_test.cpp
  gpu_test.cpp
  records_test.cpp
  strings_test.cpp)
target_include_directories(storage_test SYSTEM PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
target_link_libraries(storage_test PRIVATE simulator tidemark::flatbuffers ZLIB::ZLIB)
add_dependencies(storage_test checkpoint_schema)

file(COPY samples DESTINATION "${PROJECT_BINARY_DIR}/share/tidemark")
install(DIRECTORY samples DESTINATION share/tidemark COMPONENT checks EXCLUDE_FROM_ALL)
