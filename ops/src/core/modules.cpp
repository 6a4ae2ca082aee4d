#include "core/modules.hpp"

#include <filesystem>

#include <dlfcn.h>
#include <fmt/format.h>

#include "tidemark/call.hpp"
#include "tidemark/error.hpp"

namespace tidemark::ops {
namespace {

const Call load_call{"ops.load_provider", CallKind::api};

/// Found as the library loads, since the loader may know it by a path from a working directory that later changes.
const std::filesystem::path own_folder = [] {
  Dl_info self{};
  dladdr(&load_call, &self);
  return std::filesystem::absolute(self.dli_fname).parent_path();
}();

}  // namespace

std::unique_ptr<Provider> load_provider(Queue& queue) {
  const CallScope scope{load_call};
  const std::string& device = queue.device().info().name;
  const std::string_view kind = std::string_view{device}.substr(0, device.find(':'));
  void* const module = dlopen((own_folder / fmt::format("libtidemark_ops_{}.so", kind)).c_str(), RTLD_NOW);
  void* const make = module != nullptr ? dlsym(module, "tidemark_make_provider") : nullptr;
  // NOLINTNEXTLINE(concurrency-mt-unsafe): glibc keeps the message per thread
  if (make == nullptr) throw SystemError{fmt::format("the ops for {} cannot be loaded: {}", device, dlerror())};
  return std::unique_ptr<Provider>{reinterpret_cast<decltype(&tidemark_make_provider)>(make)(queue)};
}

}  // namespace tidemark::ops
