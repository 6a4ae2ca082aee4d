#include "cupti/search.hpp"

#include <algorithm>
#include <cstdint>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include <cupti.h>
#include <dlfcn.h>
#include <fmt/format.h>
#include <link.h>

#include "tidemark/environment.hpp"
#include "tidemark/error.hpp"

#include "base/locks.hpp"

namespace tidemark::cupti {
namespace {

/// A major version of CUPTI.
struct Series {
  const char* soname;
  const char* package;
  const char* package_folder;
  const char* oldest;
  std::uint32_t oldest_api;  ///< as cuptiGetVersion gives it; 0 if any will do
};

constexpr Series cupti_13{"libcupti.so.13", "nvidia-cuda-cupti", "nvidia/cu13/lib/", "13.0", 0};
constexpr Series cupti_12{"libcupti.so.12", "nvidia-cuda-cupti-cu12", "nvidia/cuda_cupti/lib/", "12.8", 26};

using LoadedLibrary = std::unique_ptr<void, int (*)(void*)>;

std::vector<std::string> loaded_paths() {
  const auto note = [](dl_phdr_info* module, std::size_t /*size*/, void* found) {
    static_cast<std::vector<std::string>*>(found)->emplace_back(module->dlpi_name);
    return 0;
  };
  std::vector<std::string> paths;
  // This keeps a fork out, whose child would inherit the loader's lock without its holder.
  const std::scoped_lock lock{table_mutex};
  dl_iterate_phdr(note, &paths);
  return paths;
}

/// Every site-packages or dist-packages from which a library has been loaded.
std::set<std::string> package_folders() {
  constexpr std::string_view ending = "-packages/";
  std::set<std::string> folders;
  for (const std::string& path : loaded_paths()) {
    if (const std::size_t at = path.rfind(ending); at != std::string::npos)
      folders.emplace(path, 0, at + ending.size());
  }
  return folders;
}

/// Wheels put a hash in the library's name, as in libcudart-9335f6a2.so.12.8.90.
bool has_runtime_12() {
  return std::ranges::any_of(loaded_paths(), [](std::string_view path) {
    const std::string_view file = path.substr(path.rfind('/') + 1);
    return file.starts_with("libcudart") && file.find(".so.12") != std::string_view::npos;
  });
}

bool has_driver_12() {
  const LoadedLibrary driver{dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NODELETE), dlclose};
  void* const get_version = driver != nullptr ? dlsym(driver.get(), "cuDriverGetVersion") : nullptr;
  int version = 0;
  return get_version != nullptr &&
         reinterpret_cast<decltype(&cuDriverGetVersion)>(get_version)(&version) == CUDA_SUCCESS && version < 13000;
}

std::vector<Series> in_programs_order() {
  return has_runtime_12() ? std::vector{cupti_12, cupti_13} : std::vector{cupti_13, cupti_12};
}

std::vector<std::string> places_to_look(const Series& series) {
  std::vector<std::string> paths;
  for (const std::string& folder : package_folders()) paths.push_back(folder + series.package_folder + series.soname);
  paths.emplace_back(series.soname);
  for (const std::string& toolkit : {environment_text("CUDA_HOME").value_or(""), std::string{"/usr/local/cuda"}}) {
    if (toolkit.empty()) continue;
    for (const char* folder : {"/lib64/", "/extras/CUPTI/lib64/"}) paths.push_back(toolkit + folder + series.soname);
  }
  return paths;
}

bool is_new_enough(void* library, const Series& series) {
  std::uint32_t version = 0;
  if (void* const get_version = dlsym(library, "cuptiGetVersion")) {
    reinterpret_cast<decltype(&cuptiGetVersion)>(get_version)(&version);
  }
  return version >= series.oldest_api;
}

/// One that is too old is unloaded again, or the program would be given it in place of its own.
void* load_if_fit(const std::string& path, const Series& series, int mode) {
  const LoadedLibrary library{dlopen(path.c_str(), RTLD_NOW | mode), dlclose};
  if (library == nullptr || !is_new_enough(library.get(), series)) return nullptr;
  return dlopen(path.c_str(), RTLD_NOW | RTLD_NOLOAD | RTLD_NODELETE);
}

}  // namespace

void* load_fitting_library() {
  for (const Series& series : in_programs_order()) {
    if (void* library = load_if_fit(series.soname, series, RTLD_NOLOAD)) return library;
  }
  const std::vector<Series> fitting = has_driver_12() ? std::vector{cupti_12} : in_programs_order();
  for (const Series& series : fitting) {
    for (const std::string& path : places_to_look(series)) {
      if (void* library = load_if_fit(path, series, 0)) return library;
    }
  }
  const Series& best = fitting.front();
  throw SystemError{fmt::format(
      "CUPTI ({}, version {} or later) cannot be loaded from the program's Python packages, LD_LIBRARY_PATH, "
      "CUDA_HOME or /usr/local/cuda. To install it: pip install '{}>={}'",
      best.soname, best.oldest, best.package, best.oldest)};
}

}  // namespace tidemark::cupti
