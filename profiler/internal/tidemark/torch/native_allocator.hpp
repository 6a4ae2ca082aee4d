#pragma once

#include <cstddef>
#include <string_view>

#include "tidemark/torch/layouts.hpp"

namespace tidemark::frameworks {

/// The layout of the release that `torch.__version__` names. Throws InvalidInput if that has not been checked, as is so
/// for every nightly or other pre-release, whatever its number.
const torch_abi::Layout& layout_of_torch(std::string_view version);

/// A function or variable of a library that is loaded already, or of one that it needs. Throws InvalidInput.
void* find_loaded_symbol(const char* library, const char* name);

/// Throws InvalidInput if a patched build has moved a method. The native allocator's methods have no public names, so
/// this looks at the plug-in class, which has the same base.
void expect_method_at(std::size_t slot, std::string_view method);

/// The caching allocator of the PyTorch that this process has loaded.
class NativeAllocator {
 public:
  /// Changes nothing. Throws InvalidInput if PyTorch has another allocator, or its libraries do not match `layout`.
  explicit NativeAllocator(const torch_abi::Layout& layout);

  // These have no effect until PyTorch has initialised CUDA, and cannot be undone.
  void attach(torch_abi::TraceTracker tracker) const;
  void attach(torch_abi::OomObserver observer) const;

  torch_abi::Allocator& object() const { return *object_; }

 private:
  template <class Callback>
  void call(std::size_t slot, Callback callback) const;

  torch_abi::Layout layout_;
  torch_abi::Allocator* object_;
};

}  // namespace tidemark::frameworks
