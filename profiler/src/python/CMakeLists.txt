target_sources(tidemark_profiler PRIVATE code_generations.cpp interpreter.cpp layout.cpp program.cpp stack.cpp
  users_code.cpp)
