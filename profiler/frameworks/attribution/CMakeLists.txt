target_sources(tidemark_framework_watch PRIVATE attributor.cpp backward_stacks.cpp loaded_torch.cpp)
target_sources(tidemark_frameworks PRIVATE exports.cpp)
