#pragma once

#include <atomic>
#include <cstddef>
#include <type_traits>
#include <utility>
#include <vector>

#include "bindings/torch/abi_methods.hpp"

namespace tidemark::pytorch {

/// The class of one of PyTorch's allocator objects, with its methods as they were before any was overridden.
class BaseClass {
 public:
  /// `slots` is the size of the object's table of virtual functions.
  BaseClass(abi::Allocator& object, const abi::Layout& release, std::size_t slots)
      : layout{release}, allocator{&object}, slots_{slots} {}

  template <class Signature>
  bool has(const abi::Method<Signature>& method) const {
    return method.slot_in(layout) != 0;
  }
  /// PyTorch's own implementation.
  template <class Signature>
  Signature* operator[](const abi::Method<Signature>& method) const {
    return reinterpret_cast<Signature*>(own_methods_[method.slot_in(layout)]);
  }
  std::size_t slots() const { return slots_; }

  const abi::Layout& layout;
  abi::Allocator* const allocator;

 private:
  std::size_t slots_;
  void* const* own_methods_ = allocator->methods;
};

/// A subclass that is made at run time: a copy of the object's table of virtual functions. Whatever is not overridden
/// stays as it is.
class Subclass {
 public:
  explicit Subclass(const BaseClass& base)
      : base_{base},
        table_{base.allocator->methods - abi::table_header_slots, base.allocator->methods + base.slots()} {}

  /// Does nothing if the release has no such method.
  template <class Signature>
  void override_with(const abi::Method<Signature>& method, std::type_identity_t<Signature>* replacement) {
    if (base_.has(method))
      table_.at(abi::table_header_slots + method.slot_in(base_.layout)) = reinterpret_cast<void*>(replacement);
  }

  /// Turns PyTorch's object into one of this class, with a single store.
  void adopt() && {
    // It is never destroyed, as the allocator is used until the very end of the process.
    const auto* table = new std::vector<void*>{std::move(table_)};
    std::atomic_ref{base_.allocator->methods}.store(table->data() + abi::table_header_slots);
  }

 private:
  const BaseClass& base_;
  std::vector<void*> table_;
};

}  // namespace tidemark::pytorch
