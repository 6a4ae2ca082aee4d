target_sources(tidemark_profiler PRIVATE capture_hook.cpp detours.cpp prologue.cpp)
