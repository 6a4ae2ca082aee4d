find_path(UTF8CPP_INCLUDE_DIR utf8.h PATH_SUFFIXES utf8cpp REQUIRED)

target_sources(tidemark_runtime PRIVATE string_buffer.cpp)
target_include_directories(tidemark_runtime SYSTEM PRIVATE "${UTF8CPP_INCLUDE_DIR}")
