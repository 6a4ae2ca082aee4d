target_sources(tidemark_runtime PRIVATE string_buffer.cpp)
target_include_directories(tidemark_runtime SYSTEM PRIVATE "${TIDEMARK_UTFCPP_HEADERS}")
