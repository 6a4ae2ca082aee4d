target_sources(tidemark_profiler PRIVATE membership.cpp messages.cpp profiler.cpp recording_session.cpp)
