target_sources(tidemark_frameworks PRIVATE caches.cpp exit.cpp holder_blocks.cpp holder_thread.cpp)
