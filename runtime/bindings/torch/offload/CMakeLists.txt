# Moves saved activations to the host and back. A target of its own, because it is tested without PyTorch.
add_library(tidemark_offload OBJECT offloader.cpp staging_memory.cpp stashes.cpp)
target_link_libraries(tidemark_offload PUBLIC tidemark_tensor_memory)
tidemark_unity(tidemark_offload)
