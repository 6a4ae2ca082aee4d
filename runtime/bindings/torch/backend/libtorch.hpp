#pragma once

#include <cstddef>
#include <exception>
#include <string>
#include <string_view>

#include "tidemark/torch/native_allocator.hpp"

#include "bindings/torch/abi_methods.hpp"
#include "bindings/torch/backend/subclass.hpp"
#include "bindings/torch/tensor_memory.hpp"

namespace tidemark::pytorch {

template <class T>
T* find_symbol(abi::Symbol<T> symbol, const char* library = abi::cuda_library) {
  return reinterpret_cast<T*>(frameworks::find_loaded_symbol(library, symbol.name));
}

/// The PyTorch that the process has loaded, and the class of its allocator of device memory.
class LibTorch : public BaseClass {
 public:
  /// Changes nothing. Throws InvalidInput if the release has not been checked, or does not match.
  explicit LibTorch(std::string_view version) : LibTorch{frameworks::layout_of_torch(version)} {}

  const frameworks::NativeAllocator native{layout};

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
  std::size_t (*const rounding_divisions)(std::size_t bytes) = find_symbol(abi::rounding_divisions(layout));
  const bool* const has_gpu_trace = find_symbol(abi::has_gpu_trace);

 private:
  explicit LibTorch(const abi::Layout& release);

  const decltype(find_symbol(abi::stream_handle)) handle_of_ = find_symbol(abi::stream_handle);
  const decltype(find_symbol(abi::refresh_error)) refresh_error_ = find_symbol(abi::refresh_error);
  const std::type_info* out_of_memory_type_ = find_symbol(abi::out_of_memory_type);
};

}  // namespace tidemark::pytorch
