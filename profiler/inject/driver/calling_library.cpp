#include "inject/driver/calling_library.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>

#include <unwind.h>

#include "recorder/modules.hpp"

namespace tidemark::inject {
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

/// A cached unwind from `calling_library` up to a library: the return addresses on the way, with their positions on the
/// stack. Unwinding takes microseconds, while checking that the same addresses are in the same positions takes
/// nanoseconds.
struct Path {
  struct Return {
    std::size_t offset = 0;  ///< in words, from the frame of `calling_library`
    std::uintptr_t address = 0;
  };

  /// It stops at the first difference, so it reads only from frames that it has shown to be there.
  [[gnu::no_sanitize_address]] bool leads_from(const std::uintptr_t* frame) const {
    for (std::size_t i = 0; i < length; ++i) {
      if (frame[returns[i].offset] != returns[i].address) return false;
    }
    return length > 0;
  }

  std::array<Return, 24> returns{};
  std::size_t length = 0;
  Label library;
};

/// The oldest is replaced first.
struct KnownPaths {
  std::array<Path, 16> paths{};
  std::size_t added = 0;
};
constinit thread_local KnownPaths known_paths;

struct Walk {
  const std::uintptr_t* start;
  Path path;
  bool can_be_kept = true;
};

_Unwind_Reason_Code visit_frame(_Unwind_Context* frame, void* state) {
  Walk& walk = *static_cast<Walk*>(state);
  const std::uintptr_t address = _Unwind_GetIP(frame);
  // This is where x86-64 keeps it. On a processor that does not, every call is unwound.
  const auto* const slot = reinterpret_cast<const std::uintptr_t*>(_Unwind_GetCFA(frame)) - 1;
  if (slot < walk.start) return _URC_NO_REASON;
  walk.can_be_kept = walk.can_be_kept && walk.path.length < walk.path.returns.size() && *slot == address;
  if (walk.can_be_kept) walk.path.returns[walk.path.length++] = {static_cast<std::size_t>(slot - walk.start), address};

  const SeenLibrary* library = library_at(address);
  if (library != nullptr && library->name == Label{}) return _URC_NO_REASON;
  if (library != nullptr) walk.path.library = library->name;
  return _URC_NORMAL_STOP;
}

/// A wheel that bundles a library puts eight hex digits after its name: "libcudart-9335f6a2".
std::string_view without_hash(std::string_view name) {
  const std::size_t mark = name.find_last_not_of("0123456789abcdef");
  const bool has_hash =
      mark != std::string_view::npos && name.size() - mark == 9 && (name[mark] == '-' || name[mark] == '.');
  return has_hash ? name.substr(0, mark) : name;
}

}  // namespace

std::string library_name(std::string_view path) {
  const std::string_view file = path.substr(path.rfind('/') + 1);
  const std::size_t python_tag = std::min(file.find(".cpython-"), file.find(".abi3."));
  if (python_tag == std::string_view::npos) {
    const std::size_t suffix = file.ends_with(".so") ? file.size() - 3 : file.find(".so.");
    return std::string{suffix != std::string_view::npos ? without_hash(file.substr(0, suffix)) : file};
  }

  constexpr std::string_view packages = "-packages/";
  const std::size_t root = path.rfind(packages);
  if (root == std::string_view::npos) return std::string{file.substr(0, python_tag)};
  const std::string_view inside = path.substr(root + packages.size());
  return std::string{inside.substr(0, inside.find_first_of("/."))};
}

[[gnu::noinline]] Label calling_library() {
  const auto* const frame = static_cast<const std::uintptr_t*>(__builtin_frame_address(0));
  KnownPaths& known = known_paths;
  for (const Path& path : known.paths) {
    if (path.leads_from(frame)) return path.library;
  }

  Walk walk{frame};
  _Unwind_Backtrace(visit_frame, &walk);
  if (walk.path.library == Label{}) return "(unknown)";
  if (walk.can_be_kept) known.paths[known.added++ % known.paths.size()] = walk.path;
  return walk.path.library;
}

}  // namespace tidemark::inject
