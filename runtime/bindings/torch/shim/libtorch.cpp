#include "bindings/torch/shim/libtorch.hpp"

#include <algorithm>
#include <span>
#include <typeinfo>
#include <utility>

#include <cxxabi.h>
#include <dlfcn.h>
#include <link.h>

#include "tidemark/error.hpp"

namespace tidemark::pytorch {
namespace {

// In the Itanium C++ ABI, a table of virtual functions has an offset and the type before its first function.
constexpr std::size_t type_slot = 1;
constexpr std::size_t first_method_slot = 2;

/// Several times what a c10::Error takes.
constexpr std::size_t error_bytes = 1024;

}  // namespace

void* find_symbol(const char* library, const std::string& name) {
  const std::unique_ptr<void, int (*)(void*)> handle{dlopen(library, RTLD_LAZY | RTLD_NOLOAD), dlclose};
  if (handle == nullptr) throw InvalidInput{std::string{library} + " is not loaded"};
  void* symbol = dlsym(handle.get(), name.c_str());
  if (symbol == nullptr) throw InvalidInput{std::string{library} + " has no " + name};
  return symbol;
}

TorchStream LibTorch::describe(c10::CudaStream stream) const {
  const StreamHandle handle = handle_of_(&stream);
  // PyTorch numbers its own streams, and gives an external one its address as the id.
  return {handle, handle == StreamHandle::process_default || static_cast<StreamHandle>(stream.id) != handle};
}

void LibTorch::throw_out_of_memory(std::string message) const {
  // The class adds nothing to c10::Error, so this is all that its constructor would do.
  void* error = abi::__cxa_allocate_exception(error_bytes);
  make_error_(error, std::move(message), nullptr, nullptr);
  *static_cast<void***>(error) = out_of_memory_table_ + first_method_slot;
  const auto destructor = reinterpret_cast<void (*)(void*)>(out_of_memory_table_[first_method_slot]);
  abi::__cxa_throw(error, static_cast<std::type_info*>(out_of_memory_table_[type_slot]), destructor);
}

Subclass::Subclass() {
  void** table = torch_symbol<void*>("_ZTVN5torch4cuda22CUDAPluggableAllocator22CUDAPluggableAllocatorE");
  Dl_info place{};
  void* symbol = nullptr;
  dladdr1(static_cast<void*>(table), &place, &symbol, RTLD_DL_SYMENT);
  if (symbol == nullptr) throw InvalidInput{"the size of CUDAPluggableAllocator's table is unknown"};
  const std::span slots{table, static_cast<const ElfW(Sym)*>(symbol)->st_size / sizeof(void*)};
  table_.assign(slots.begin(), slots.end());
}

void* Subclass::replace(const char* method, void* replacement) {
  void* inherited =
      torch_symbol<void>(std::string{"_ZN5torch4cuda22CUDAPluggableAllocator22CUDAPluggableAllocator"} + method);
  if (std::ranges::count(table_, inherited) != 1) {
    throw InvalidInput{std::string{method} + " is not a virtual function of CUDAPluggableAllocator"};
  }
  std::ranges::replace(table_, inherited, replacement);
  return inherited;
}

void Subclass::adopt(c10::Allocator& allocator) const { allocator.methods = &table_[first_method_slot]; }

}  // namespace tidemark::pytorch
