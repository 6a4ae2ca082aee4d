target_sources(tidemark_profiler PRIVATE membership.cpp messages.cpp names.cpp rank.cpp)
