target_sources(tidemark_runtime PRIVATE
  arena.cpp
  scope_frame.cpp
  manager.cpp
  arena_user.cpp
  report.cpp
  scope.cpp
  arena_sizer.cpp
  slab.cpp
  workspace_state.cpp)
