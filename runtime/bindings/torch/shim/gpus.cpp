#include "bindings/torch/shim/gpus.hpp"

#include <string>

#include "tidemark/c_handles.hpp"

namespace tidemark::pytorch {

TensorMemory& Gpus::operator[](int device) {
  if (TensorMemory* memory = find(device)) [[likely]] {
    return *memory;
  }
  const std::scoped_lock lock{mutex_};
  if (TensorMemory* opened_meanwhile = find(device)) return *opened_meanwhile;
  const std::string name = "cuda:" + std::to_string(device);
  const tidemark_runtime_options options{.struct_size = sizeof options, .device = name.c_str()};
  tidemark_runtime* runtime = nullptr;
  if (tidemark_runtime_shared(&options, &runtime) != TIDEMARK_OK) {
    throw InvalidInput{"Tidemark cannot allocate on " + name + ": " + tidemark_last_error()};
  }
  TensorMemory& memory = *owned_.emplace_back(std::make_unique<TensorMemory>(from_c(runtime)));
  table_.at(static_cast<std::size_t>(device)).store(&memory);
  return memory;
}

std::vector<TensorMemory*> Gpus::in_use() const {
  std::vector<TensorMemory*> found;
  for (TensorMemory* memory : table_) {
    if (memory != nullptr) found.push_back(memory);
  }
  return found;
}

}  // namespace tidemark::pytorch
