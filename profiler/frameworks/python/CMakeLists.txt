target_sources(tidemark_frameworks PRIVATE caches.cpp exit.cpp)
