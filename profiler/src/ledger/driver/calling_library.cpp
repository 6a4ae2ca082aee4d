#include "ledger/driver/calling_library.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>

#include <unwind.h>

#include "events/modules.hpp"

namespace tidemark::ledger {
namespace {

constexpr std::array<std::string_view, 5> go_betweens{"libcuda", "libcudart", "libcupti", "libtidemark_inject",
                                                      "libtidemark_profiler"};

struct SeenLibrary {
  std::uint64_t begin = 0;
  std::uint64_t end = 0;
  Label name;  ///< none for a go-between
  const SeenLibrary* next = nullptr;
};

/// It only grows. Threads that race may each add the same library, which does no harm.
constinit std::atomic<const SeenLibrary*> seen_libraries = nullptr;

/// Null for code that is in no file, such as a compiler's at run time.
const SeenLibrary* library_at(std::uint64_t address) {
  for (const SeenLibrary* seen = seen_libraries.load(std::memory_order_acquire); seen != nullptr; seen = seen->next) {
    if (seen->begin <= address && address < seen->end) return seen;
  }
  const std::optional<recording::Module> module = events::module_at(address);
  if (!module) return nullptr;
  const std::string name = library_name(module->path);
  const bool is_go_between = std::ranges::find(go_betweens, name) != go_betweens.end();
  auto* const added = new SeenLibrary{module->begin, module->end, is_go_between ? Label{} : Label{name}};
  while (!seen_libraries.compare_exchange_weak(added->next, added)) {
  }
  return added;
}

_Unwind_Reason_Code visit_frame(_Unwind_Context* frame, void* found) {
  const SeenLibrary* library = library_at(_Unwind_GetIP(frame));
  if (library != nullptr && library->name == Label{}) return _URC_NO_REASON;
  if (library != nullptr) *static_cast<Label*>(found) = library->name;
  return _URC_NORMAL_STOP;
}

}  // namespace

std::string library_name(std::string_view path) {
  const std::string_view file = path.substr(path.rfind('/') + 1);
  const std::size_t python_tag = std::min(file.find(".cpython-"), file.find(".abi3."));
  if (python_tag == std::string_view::npos) {
    const std::string_view name = file.substr(0, file.ends_with(".so") ? file.size() - 3 : file.find(".so."));
    return std::string{name};
  }

  constexpr std::string_view packages = "-packages/";
  const std::size_t root = path.rfind(packages);
  if (root == std::string_view::npos) return std::string{file.substr(0, python_tag)};
  const std::string_view inside = path.substr(root + packages.size());
  return std::string{inside.substr(0, inside.find_first_of("/."))};
}

Label calling_library() {
  Label found;
  _Unwind_Backtrace(visit_frame, &found);
  return found != Label{} ? found : Label{"(unknown)"};
}

}  // namespace tidemark::ledger
