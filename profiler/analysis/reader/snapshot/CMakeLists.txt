target_sources(tidemark_reading PRIVATE
  frame_rules.cpp
  import.cpp
  lifetimes.cpp
  origin_table.cpp
  pickle.cpp
  signature.cpp
  snapshot.cpp
  training.cpp
  unpickler.cpp)
