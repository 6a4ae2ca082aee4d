target_sources(tidemark_profiler PRIVATE chunk_reader.cpp chunk_writer.cpp decode.cpp framing.cpp output_file.cpp)
target_link_libraries(tidemark_profiler PRIVATE ZLIB::ZLIB zstd::libzstd_shared)
