#pragma once

#include <cstddef>
#include <exception>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "tidemark/torch/native_allocator.hpp"

#include "bindings/torch/abi_methods.hpp"
#include "bindings/torch/tensor_memory.hpp"

namespace tidemark::pytorch {

template <class T>
T* find_symbol(abi::Symbol<T> symbol, const char* library = abi::cuda_library) {
  return reinterpret_cast<T*>(frameworks::find_loaded_symbol(library, symbol.name));
}

/// The PyTorch that the process has loaded, with its allocator's methods as they were before any was overridden.
class LibTorch {
 public:
  /// Changes nothing. Throws InvalidInput if the release has not been checked, or does not match.
  explicit LibTorch(std::string_view version);

  const abi::Layout& layout;
  const frameworks::NativeAllocator native{layout};
  abi::Allocator* const allocator = &native.object();

  template <class Signature>
  bool has(const abi::Method<Signature>& method) const {
    return method.slot_in(layout) != 0;
  }
  /// PyTorch's own implementation.
  template <class Signature>
  Signature* operator[](const abi::Method<Signature>& method) const {
    return reinterpret_cast<Signature*>(own_methods_[method.slot_in(layout)]);
  }

  TorchStream describe(abi::CudaStream stream) const {
    if (stream.id == 0) return {StreamHandle::process_default, true};
    const StreamHandle handle = handle_of_(&stream);
    // PyTorch numbers its own streams, and gives an external one its address as the id.
    return {handle, static_cast<StreamHandle>(stream.id) != handle};
  }

  bool is_out_of_memory(const std::exception& error) const { return typeid(error) == *out_of_memory_type_; }
  /// For an error for which `is_out_of_memory` holds. `edit` changes its message in place.
  template <class Edit>
  void reword(std::exception& error, Edit edit) const {
    edit(*reinterpret_cast<std::string*>(reinterpret_cast<std::byte*>(&error) + abi::error_message_offset));
    refresh_error_(&error);
  }

  const decltype(find_symbol(abi::current_device)) current_device = find_symbol(abi::current_device);
  const decltype(find_symbol(abi::current_stream)) current_stream = find_symbol(abi::current_stream);
  const decltype(find_symbol(abi::current_graph_task)) current_graph_task = find_symbol(abi::current_graph_task);
  const decltype(find_symbol(abi::is_profiling_memory)) is_profiling_memory = find_symbol(abi::is_profiling_memory);
  const decltype(find_symbol(abi::report_usage)) report_usage = find_symbol(abi::report_usage);
  const decltype(find_symbol(abi::report_oom)) report_oom = find_symbol(abi::report_oom);
  const decltype(find_symbol(abi::collect_sent_tensors)) collect_sent_tensors = find_symbol(abi::collect_sent_tensors);
  const bool* const has_gpu_trace = find_symbol(abi::has_gpu_trace);

 private:
  void* const* own_methods_ = allocator->methods;
  const decltype(find_symbol(abi::stream_handle)) handle_of_ = find_symbol(abi::stream_handle);
  const decltype(find_symbol(abi::refresh_error)) refresh_error_ = find_symbol(abi::refresh_error);
  const std::type_info* out_of_memory_type_ = find_symbol(abi::out_of_memory_type);
};

/// A subclass of PyTorch's allocator, made at run time: a copy of its table of virtual functions. Whatever is not
/// overridden stays PyTorch's.
class Subclass {
 public:
  explicit Subclass(const LibTorch& torch);

  /// Does nothing if the release has no such method.
  template <class Signature>
  void override_with(const abi::Method<Signature>& method, std::type_identity_t<Signature>* replacement) {
    if (torch_.has(method))
      table_.at(abi::table_header_slots + method.slot_in(torch_.layout)) = reinterpret_cast<void*>(replacement);
  }

  /// Turns PyTorch's allocator into one of this class, with a single store.
  void adopt() &&;

 private:
  const LibTorch& torch_;
  std::vector<void*> table_;
};

}  // namespace tidemark::pytorch
