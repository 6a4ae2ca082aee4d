target_sources(tidemark_runtime PRIVATE check_state.cpp finite.cpp locality.cpp verdict.cpp)
