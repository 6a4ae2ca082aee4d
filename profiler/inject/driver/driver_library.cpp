#include "inject/driver/driver_library.hpp"

#include <dlfcn.h>
#include <fmt/format.h>

#include "tidemark/error.hpp"

namespace tidemark::inject {
namespace {

void* library_around(const void* code) {
  Dl_info library{};
  void* const handle = dladdr(code, &library) != 0 ? dlopen(library.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : nullptr;
  if (handle == nullptr) throw SystemError{"CUDA's driver is not loaded"};
  return handle;
}

}  // namespace

DriverLibrary::DriverLibrary(const void* code) : handle_{library_around(code)} {}

void* DriverLibrary::try_find(const char* name) const noexcept { return dlsym(handle_, name); }

void* DriverLibrary::find(const char* name) const {
  void* const function = try_find(name);
  if (function == nullptr) throw SystemError{fmt::format("CUDA's driver has no {}", name)};
  return function;
}

}  // namespace tidemark::inject
