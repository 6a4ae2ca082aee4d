#pragma once

#include "bindings/torch/offload/saved_tensors.hpp"

namespace tidemark::pytorch {

/// Autograd's saved tensors, as tidemark/_torch_offload.py finds them. Its calls take Python's lock. Null unless that
/// module has started.
SavedTensors* find_saved_tensors();

}  // namespace tidemark::pytorch
