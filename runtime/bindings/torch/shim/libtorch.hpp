#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "tidemark/device.hpp"

#include "bindings/torch/tensor_memory.hpp"

// All that the shim knows of PyTorch's binary interface. It is built without PyTorch, so that one build serves many
// versions, and finds what it needs by name in the PyTorch that the process has loaded. A mangled name spells out the
// parameters' types, so where a version differs the look-up fails, before anything has been changed.
namespace tidemark::pytorch {

/// The layouts of the few types that cross over.
namespace c10 {

using DeviceIndex = std::int8_t;

struct Device {
  static constexpr std::int8_t cuda = 1;
  std::int8_t type = cuda;
  DeviceIndex index = 0;
};

struct CudaStream {
  Device device;
  std::int64_t id = 0;
};

struct DataPtr {
  void* data;
  void* deleter;
  void* context;
  Device device;
};

/// A CUDAPluggableAllocator. A method is a function that takes it first.
struct Allocator {
  void* const* methods;
};

}  // namespace c10

/// A function or variable of a library that is loaded already, or of one that it needs. Throws InvalidInput.
void* find_symbol(const char* library, const std::string& name);

template <class T>
T* torch_symbol(const std::string& name) {
  return reinterpret_cast<T*>(find_symbol("libtorch_cuda.so", name));
}

class LibTorch {
 public:
  c10::CudaStream current_stream(int device) const { return current_stream_(static_cast<c10::DeviceIndex>(device)); }
  TorchStream describe(c10::CudaStream stream) const;

  /// Throws a c10::OutOfMemoryError, which cuDNN's search for a plan catches and Python sees as torch.OutOfMemoryError.
  [[noreturn]] void throw_out_of_memory(std::string message) const;

  c10::Allocator** const current_allocator =
      torch_symbol<c10::Allocator*>("_ZN3c104cuda20CUDACachingAllocator9allocatorE");
  void (*const register_allocator)(std::int8_t, c10::Allocator*, std::uint8_t) =
      torch_symbol<void(std::int8_t, c10::Allocator*, std::uint8_t)>(
          "_ZN3c1012SetAllocatorENS_10DeviceTypeEPNS_9AllocatorEh");
  int (*const current_graph_task)() = torch_symbol<int()>("_ZN5torch8autograd25get_current_graph_task_idEv");

  using ReportUsage = void(void* block, std::int64_t change, std::size_t live, std::size_t reserved, c10::Device);
  bool (*const profiling_memory)() = torch_symbol<bool()>("_ZN3c1022memoryProfilingEnabledEv");
  ReportUsage* const report_usage = torch_symbol<ReportUsage>("_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE");

 private:
  using MakeError = void(void* error, std::string message, std::shared_ptr<void> backtrace, const void* caller);

  c10::CudaStream (*current_stream_)(c10::DeviceIndex) =
      torch_symbol<c10::CudaStream(c10::DeviceIndex)>("_ZN3c104cuda20getCurrentCUDAStreamEa");
  StreamHandle (*handle_of_)(const c10::CudaStream*) =
      torch_symbol<StreamHandle(const c10::CudaStream*)>("_ZNK3c104cuda10CUDAStream6streamEv");
  MakeError* make_error_ = torch_symbol<MakeError>(
      "_ZN3c105ErrorC2ENSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEESt10shared_ptrIKNS_9LazyValueIS6_EEEPKv");
  void** out_of_memory_table_ = torch_symbol<void*>("_ZTVN3c1016OutOfMemoryErrorE");
};

/// A subclass of CUDAPluggableAllocator, made at run time, for the methods that PyTorch offers no hook for. It is a
/// copy of the class's table of virtual functions. PyTorch's own table, and so any other plug-in, is left alone.
class Subclass {
 public:
  Subclass();

  /// `method` is the end of its mangled name. Returns the inherited one.
  template <class Method>
  Method* override_with(Method* replacement, const char* method) {
    return reinterpret_cast<Method*>(replace(method, reinterpret_cast<void*>(replacement)));
  }

  /// Turns a CUDAPluggableAllocator into one of this class, which must outlive it.
  void adopt(c10::Allocator& allocator) const;

 private:
  void* replace(const char* method, void* replacement);

  std::vector<void*> table_;
};

}  // namespace tidemark::pytorch
