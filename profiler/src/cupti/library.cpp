#include "cupti/library.hpp"

#include <mutex>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include <dlfcn.h>
#include <fmt/format.h>
#include <link.h>

#include "tidemark/environment.hpp"
#include "tidemark/error.hpp"

#include "base/locks.hpp"
#include "recorder/modules.hpp"

namespace tidemark::cupti {
namespace {

constexpr const char* soname = "libcupti.so.13";

/// Every site-packages or dist-packages from which a library has been loaded.
std::set<std::string> package_folders() {
  const auto note = [](dl_phdr_info* module, std::size_t /*size*/, void* found) {
    constexpr std::string_view ending = "-packages/";
    const std::string_view path = module->dlpi_name;
    if (const std::size_t at = path.rfind(ending); at != std::string_view::npos) {
      static_cast<std::set<std::string>*>(found)->emplace(path.substr(0, at + ending.size()));
    }
    return 0;
  };
  std::set<std::string> folders;
  // This keeps a fork out, whose child would inherit the loader's lock without its holder.
  const std::scoped_lock lock{table_mutex};
  dl_iterate_phdr(note, &folders);
  return folders;
}

std::vector<std::string> places_to_look() {
  std::vector<std::string> paths;
  for (const std::string& folder : package_folders()) paths.push_back(folder + "nvidia/cu13/lib/" + soname);
  paths.emplace_back(soname);
  for (const std::string& toolkit : {environment_text("CUDA_HOME").value_or(""), std::string{"/usr/local/cuda"}}) {
    if (toolkit.empty()) continue;
    for (const char* folder : {"/lib64/", "/extras/CUPTI/lib64/"}) paths.push_back(toolkit + folder + soname);
  }
  return paths;
}

void* load_library() {
  constexpr int mode = RTLD_NOW | RTLD_NODELETE;
  if (void* library = dlopen(soname, mode | RTLD_NOLOAD)) return library;
  for (const std::string& path : places_to_look()) {
    if (void* library = dlopen(path.c_str(), mode)) return library;
  }
  throw SystemError{fmt::format(
      "CUPTI ({}) cannot be loaded from the program's Python packages, LD_LIBRARY_PATH, CUDA_HOME or /usr/local/cuda",
      soname)};
}

}  // namespace

Library::Library() : handle_{load_library()} {
  if (const auto module = events::module_at(reinterpret_cast<std::uintptr_t>(find("cuptiSubscribe")))) {
    begin_ = module->begin;
    end_ = module->end;
  }
}

void* Library::try_find(const char* name) const noexcept {
  const auto bypassed = trampolines_.find(name);
  return bypassed != trampolines_.end() ? bypassed->second : dlsym(handle_, name);
}

void* Library::find(const char* name) const {
  void* function = try_find(name);
  if (function == nullptr) throw SystemError{fmt::format("this copy of CUPTI has no {}", name)};
  return function;
}

bool Library::contains(const void* code) const noexcept {
  const auto address = reinterpret_cast<std::uintptr_t>(code);
  return begin_ <= address && address < end_;
}

void Library::check(CUptiResult result, const char* call) const {
  if (result == CUPTI_SUCCESS) return;
  const char* name = "an unknown error";
  TIDEMARK_CUPTI(*this, cuptiGetResultString)(result, &name);
  throw SystemError{fmt::format("{} failed with {}", call, name)};
}

}  // namespace tidemark::cupti
