set(schema "${PROJECT_SOURCE_DIR}/runtime/include/tidemark/record.fbs")
set(generated "${PROJECT_BINARY_DIR}/include")
add_custom_command(
  OUTPUT "${generated}/tidemark/record_generated.h"
  COMMAND "${TIDEMARK_FLATC}" --cpp --scoped-enums -o "${generated}/tidemark" "${schema}"
  DEPENDS "${schema}" "${TIDEMARK_FLATC}"
  VERBATIM)
add_custom_target(tidemark_schema DEPENDS "${generated}/tidemark/record_generated.h")
install(FILES "${generated}/tidemark/record_generated.h" DESTINATION include/tidemark COMPONENT development)

# What tidemark/flatbuffers.hpp needs besides the runtime. As system headers, they get no warnings and no lint.
add_library(tidemark_flatbuffers INTERFACE)
add_library(tidemark::flatbuffers ALIAS tidemark_flatbuffers)
add_dependencies(tidemark_flatbuffers tidemark_schema)
target_include_directories(tidemark_flatbuffers SYSTEM INTERFACE
  "$<BUILD_INTERFACE:${generated}>" "$<BUILD_INTERFACE:${TIDEMARK_FLATBUFFERS_HEADERS}>")
# Installed, it leaves FlatBuffers' own headers to the program, which has them for its own schema.
set_target_properties(tidemark_flatbuffers PROPERTIES EXPORT_NAME flatbuffers)
install(TARGETS tidemark_flatbuffers EXPORT tidemark-targets INCLUDES DESTINATION include)

target_sources(tidemark_runtime PRIVATE
  compressed_buffer.cpp
  constant_cache.cpp
  constant_table.cpp
  copy.cpp
  encoding.cpp
  record_files.cpp
  record_reader.cpp
  record_writer.cpp
  string_buffer.cpp)
target_include_directories(tidemark_runtime SYSTEM PRIVATE "${TIDEMARK_UTFCPP_HEADERS}")
target_link_libraries(tidemark_runtime PRIVATE tidemark::flatbuffers ZLIB::ZLIB zstd::libzstd_shared)

# Every generated header, for the linter, which compiles nothing else.
add_custom_target(tidemark_generated)
add_dependencies(tidemark_generated tidemark_schema)
