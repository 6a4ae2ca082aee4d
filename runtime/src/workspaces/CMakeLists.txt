target_sources(tidemark_runtime PRIVATE
  arena.cpp
  frame.cpp
  manager.cpp
  occupant.cpp
  report.cpp
  scope.cpp
  sizer.cpp
  slab.cpp
  workspace_state.cpp)
