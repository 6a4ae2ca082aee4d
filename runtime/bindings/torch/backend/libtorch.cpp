#include "bindings/torch/backend/libtorch.hpp"

#include <atomic>
#include <utility>

#include "tidemark/error.hpp"

namespace tidemark::pytorch {

LibTorch::LibTorch(std::string_view version) : layout{frameworks::layout_of_torch(version)} {
#ifndef __x86_64__
  throw InvalidInput{"only its builds for x86-64 have been checked"};
#endif
  // This is near the end of the table, so it moves if a patched build adds or drops any method before it.
  frameworks::expect_method_at(abi::set_checkpoint_pool_state.slot_in(layout), abi::set_checkpoint_pool_state.name);
}

Subclass::Subclass(const LibTorch& torch)
    : torch_{torch},
      table_{torch.allocator->methods - abi::table_header_slots, torch.allocator->methods + torch.layout.slots} {}

void Subclass::adopt() && {
  // It is never destroyed, as the allocator is used until the very end of the process.
  const auto* table = new std::vector<void*>{std::move(table_)};
  std::atomic_ref{torch_.allocator->methods}.store(table->data() + abi::table_header_slots);
}

}  // namespace tidemark::pytorch
