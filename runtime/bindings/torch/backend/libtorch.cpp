#include "bindings/torch/backend/libtorch.hpp"

#include "tidemark/error.hpp"

namespace tidemark::pytorch {

LibTorch::LibTorch(const abi::Layout& release)
    : BaseClass{frameworks::NativeAllocator{release}.object(), release, release.slots} {
#ifndef __x86_64__
  throw InvalidInput{"only its builds for x86-64 have been checked"};
#endif
  // This is near the end of the table, so it moves if a patched build adds or drops any method before it.
  frameworks::expect_method_at(abi::set_checkpoint_pool_state.slot_in(layout), abi::set_checkpoint_pool_state.name);
}

}  // namespace tidemark::pytorch
