#include "inject/driver/native_caller.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <vector>

#include <unwind.h>

#include "inject/driver/static_runtime.hpp"
#include "inject/driver/unwind_cache.hpp"
#include "recorder/modules.hpp"

namespace tidemark::inject {
namespace {

/// With overflow on, the program's copies pass through the runtime's hooks too.
constexpr std::array<std::string_view, 5> go_betweens{"libcuda", "libcudart", "libtidemark_inject",
                                                      "libtidemark_profiler", "libtidemark_runtime"};

/// Enough to reach the program through an unoptimised Thrust.
constexpr std::size_t max_stack_frames = 64;

struct SeenLibrary {
  std::uint64_t begin = 0;
  std::uint64_t end = 0;
  Label name;               ///< none for a go-between
  bool is_runtime = false;  ///< whether it is CUDA's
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
  auto* const added =
      new SeenLibrary{module->begin, module->end, is_go_between ? Label{} : Label{name}, name == "libcudart"};
  while (!seen_libraries.compare_exchange_weak(added->next, added)) {
  }
  return added;
}

struct Walk {
  const std::uintptr_t* start;
  Unwind extent;
  std::vector<ReturnSlot> slots;
  bool can_be_cached = true;
  bool has_shared_runtime = false;
  Label library;
  events::NativeStack stack;  ///< from the library on
};

_Unwind_Reason_Code visit_frame(_Unwind_Context* frame, void* state) {
  Walk& walk = *static_cast<Walk*>(state);
  const std::uintptr_t address = _Unwind_GetIP(frame);
  if (address == 0) return _URC_NORMAL_STOP;
  // This is where x86-64 keeps it. On a processor that does not, every call is unwound.
  const auto* const slot = reinterpret_cast<const std::uintptr_t*>(_Unwind_GetCFA(frame)) - 1;
  if (slot < walk.start) return _URC_NO_REASON;
  walk.can_be_cached = walk.can_be_cached && *slot == address;
  walk.slots.push_back({slot - walk.start, address});

  if (walk.stack.empty()) {
    const SeenLibrary* library = library_at(address);
    if (library != nullptr && library->is_runtime) walk.has_shared_runtime = true;
    if (library != nullptr && library->name == Label{}) return _URC_NO_REASON;
    if (library != nullptr) walk.library = library->name;
  }
  walk.stack.push_back(address);
  return walk.extent == Unwind::to_library || walk.stack.size() == max_stack_frames ? _URC_NORMAL_STOP : _URC_NO_REASON;
}

NativeCaller result_of(const Walk& walk) {
  const Label library = walk.library != Label{} ? walk.library : Label{"(unknown)"};
  if (walk.extent == Unwind::to_library) return {library};
  const std::span stack{walk.stack};
  return {library, events::intern_stack(stack.subspan(walk.has_shared_runtime ? 0 : static_runtime_frames(stack)))};
}

[[gnu::cold, gnu::noinline]] NativeCaller finish(const Walk& walk, UnwindCache* cache) {
  const NativeCaller result = result_of(walk);
  if (cache != nullptr && walk.can_be_cached && walk.library != Label{}) cache->add(walk.start, walk.slots, result);
  return result;
}

/// Null once the thread's own objects have been destroyed. The program's static objects may call CUDA after that.
UnwindCache* this_threads_cache(Unwind extent) {
  static constinit thread_local bool is_destroyed = false;
  struct Caches {
    ~Caches() { is_destroyed = true; }

    UnwindCache to_library{UnwindCache::Reach::any_depth};
    UnwindCache whole_stack{UnwindCache::Reach::same_depth};
  };
  if (is_destroyed) return nullptr;
  static thread_local Caches caches;
  return extent == Unwind::to_library ? &caches.to_library : &caches.whole_stack;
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

[[gnu::hot, gnu::noinline]] NativeCaller native_caller(Unwind extent) {
  const auto* const frame = static_cast<const std::uintptr_t*>(__builtin_frame_address(0));
  UnwindCache* const cache = this_threads_cache(extent);
  if (const auto known = cache != nullptr ? cache->find(frame) : std::nullopt) return *known;

  Walk walk{.start = frame, .extent = extent};
  _Unwind_Backtrace(visit_frame, &walk);
  return finish(walk, cache);
}

}  // namespace tidemark::inject
