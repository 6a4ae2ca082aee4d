#include "device/cuda/driver.hpp"

#include <dlfcn.h>
#include <fmt/format.h>

#include "tidemark/error.hpp"
#include "tidemark/per_process.hpp"

namespace tidemark::cuda {
namespace {

constexpr int api_version = 12080;

Symbol require(const char* name, void* address) {
  if (address == nullptr) throw InvalidInput{fmt::format("the NVIDIA driver lacks {}", name)};
  return {name, address};
}

/// Loads the driver, and returns the function that finds all the others.
Symbol load() {
  void* const library = dlopen("libcuda.so.1", RTLD_NOW);
  // NOLINTNEXTLINE(concurrency-mt-unsafe): glibc keeps the message per thread
  if (library == nullptr) throw InvalidInput{fmt::format("there is no NVIDIA driver ({})", dlerror())};
  const auto exported = [&](const char* name) { return require(name, dlsym(library, name)); };

  const Entry<PFN_cuDriverGetVersion_v2020> get_version{exported("cuDriverGetVersion")};
  int version = 0;
  if (get_version(&version).failed()) throw InvalidInput{"there is no NVIDIA driver (libcuda.so.1 is a stub)"};
  if (version < api_version) {
    throw InvalidInput{fmt::format("the NVIDIA driver is too old: it has CUDA {}.{}, and 12.8 (driver 570) is needed",
                                   version / 1000, version % 1000 / 10)};
  }
  return exported("cuGetProcAddress_v2");
}

}  // namespace

Library::Library() : get_proc_address_{load()} {}

Symbol Library::find(const char* name) const {
  void* address = nullptr;
  const Status status = get_proc_address_(name, &address, api_version, CU_GET_PROC_ADDRESS_LEGACY_STREAM, nullptr);
  return require(name, status.failed() ? nullptr : address);
}

const Driver& Driver::get() { return detail::per_process<Driver>(); }

std::string Driver::describe(Status status) const {
  const char* name = nullptr;
  const char* meaning = nullptr;
  if (get_error_name(status.code, &name).failed() || get_error_string(status.code, &meaning).failed()) {
    return fmt::format("{} failed with error {}", status.call, static_cast<int>(status.code));
  }
  return fmt::format("{} failed with {} ({})", status.call, name, meaning);
}

}  // namespace tidemark::cuda
