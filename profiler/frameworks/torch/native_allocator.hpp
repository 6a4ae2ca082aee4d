#pragma once

#include <string_view>

#include "frameworks/torch/layouts.hpp"

namespace tidemark::frameworks {

/// The layout of the release that `torch.__version__` names. Throws InvalidInput if that has not been checked, as is so
/// for every nightly or other pre-release, whatever its number.
const torch_abi::Layout& layout_of_torch(std::string_view version);

/// The caching allocator of the PyTorch that this process has loaded.
class NativeAllocator {
 public:
  /// Changes nothing. Throws InvalidInput if PyTorch has another allocator, or its libraries do not match `layout`.
  explicit NativeAllocator(const torch_abi::Layout& layout);

  // These have no effect until PyTorch has initialised CUDA, and cannot be undone.
  void attach(torch_abi::TraceTracker tracker) const;
  void attach(torch_abi::OomObserver observer) const;

 private:
  struct Object {
    void* const* methods;
  };

  template <class Callback>
  void call(std::size_t slot, Callback callback) const;

  torch_abi::Layout layout_;
  Object* object_;
};

}  // namespace tidemark::frameworks
