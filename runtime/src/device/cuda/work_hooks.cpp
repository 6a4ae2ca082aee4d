#include "device/cuda/work_hooks.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <exception>
#include <mutex>
#include <set>
#include <span>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include <cuda.h>
#include <dlfcn.h>
#include <link.h>

#include "tidemark/detours.hpp"
#include "tidemark/error.hpp"
#include "tidemark/per_process.hpp"

#include "device/cuda/kernel_arguments.hpp"

namespace tidemark::cuda {
namespace {

enum class Effect : std::uint8_t {
  launches,  ///< a kernel, which is the argument `subject`
  accesses,  ///< memory, which its first arguments may name
  exports,   ///< the memory at the argument `subject`
};

/// The functions whose names begin alike. Their versions and per-thread forms differ only in how the names end, so this
/// covers those of later drivers too.
struct Family {
  std::string_view prefix;
  Effect effect;
  std::size_t subject = 0;
  std::size_t parameters = 0;  ///< of a launch: which argument has the kernel's
};

/// A function belongs to the first that fits.
constexpr auto families = std::to_array<Family>({
    {"cuLaunchKernelEx", Effect::launches, 1, 2},
    {"cuLaunchKernel", Effect::launches, 0, 9},
    {"cuLaunch", Effect::accesses},
    {"cuGraphLaunch", Effect::accesses},
    {"cuMemcpy", Effect::accesses},
    {"cuMemset", Effect::accesses},
    {"cuMemBatch", Effect::accesses},
    {"cuStreamBatchMemOp", Effect::accesses},
    {"cuStreamWaitValue", Effect::accesses},
    {"cuStreamWriteValue", Effect::accesses},
    {"cuMemGetHandleForAddressRange", Effect::exports, 1},
    {"cuMemRetainAllocationHandle", Effect::exports, 1},
    {"cuMulticastBindAddr", Effect::exports, 2},
    {"cuPointerSetAttribute", Effect::exports, 2},  // GPUDirect RDMA requires it before a registration
});

/// None of them takes more than twelve words, or a floating-point value. Passing on too many does no harm.
using Word = std::uintptr_t;
using Words = std::array<Word, 12>;
using AnyFunction = CUresult(Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word);

struct Hook {
  AnyFunction* original = nullptr;
  const Family* family = nullptr;
};

/// Driver 580 has 144.
constexpr std::size_t most_hooks = 320;
constinit std::array<Hook, most_hooks> hooks{};

struct Exports {
  std::mutex mutex;
  std::set<Word> addresses;
  std::atomic<bool> are_followed{false};
};

void note_call(const Family& family, const Words& words) {
  const detail::WorkGate& gate = work_gate();
  if (family.effect == Effect::exports) {
    auto& exports = detail::per_process<Exports>();
    const std::scoped_lock lock{exports.mutex};
    exports.addresses.insert(words.at(family.subject));
  } else if (family.effect == Effect::accesses) {
    const std::span<const std::byte> first_two = std::as_bytes(std::span{words}.first(2));
    gate.note({&first_two, 1});
  } else if (gate.is_observed()) {
    const KernelArguments arguments{reinterpret_cast<CUfunction>(words.at(family.subject)),
                                    reinterpret_cast<void**>(words.at(family.parameters)),
                                    reinterpret_cast<void**>(words.at(family.parameters + 1))};
    gate.note(arguments.all());
  }
}

[[gnu::noinline]] CUresult call_through_gate(const Hook& hook, const Words& words) {
  const detail::WorkGate::Pass pass{work_gate()};
  const CUresult result = std::apply(hook.original, words);
  // A driver may refuse to set an attribute of a page, and the caller go on to register it.
  if (result == CUDA_SUCCESS || hook.family->effect == Effect::exports) note_call(*hook.family, words);
  return result;
}

template <std::size_t index, class... Arguments>
CUresult replacement(Arguments... arguments) {
  return call_through_gate(hooks[index], {arguments...});
}

constexpr auto replacements = []<std::size_t... indices>(std::index_sequence<indices...>) {
  return std::array<AnyFunction*, most_hooks>{static_cast<AnyFunction*>(replacement<indices>)...};
}(std::make_index_sequence<most_hooks>{});

/// The names of all that a library exports or imports. Each is followed by a null.
std::vector<std::string_view> symbol_names(void* library) {
  link_map* map = nullptr;
  if (dlinfo(library, RTLD_DI_LINKMAP, static_cast<void*>(&map)) != 0) throw SystemError{"the driver has no symbols"};
  const char* next = nullptr;
  std::size_t bytes = 0;
  for (const auto* entry = map->l_ld; entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == DT_STRTAB) next = reinterpret_cast<const char*>(entry->d_un.d_ptr);
    if (entry->d_tag == DT_STRSZ) bytes = entry->d_un.d_val;
  }
  std::vector<std::string_view> names;
  for (const char* const end = next + bytes; next < end; next += names.back().size() + 1) names.emplace_back(next);
  return names;
}

/// Redirects the functions that export, or else all the others.
void redirect(bool exports) {
  static constinit std::mutex mutex;
  static constinit std::size_t used = 0;
  const std::scoped_lock lock{mutex};
  void* const driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  std::set<void*> redirected;  // a function may have several names
  cupti::Detours detours;
  for (const std::string_view name : symbol_names(driver)) {
    const auto* family = std::ranges::find_if(families, [&](const Family& it) { return name.starts_with(it.prefix); });
    if (family == families.end() || (family->effect == Effect::exports) != exports) continue;
    void* const function = dlsym(driver, name.data());  // NOLINT(bugprone-suspicious-stringview-data-usage)
    if (function == nullptr || !redirected.insert(function).second) continue;
    if (used == most_hooks) throw SystemError{"the driver has more functions than can be followed"};
    void* const original = detours.add(name, function, reinterpret_cast<void*>(replacements.at(used)));
    hooks.at(used++) = {reinterpret_cast<AnyFunction*>(original), family};
  }
  detours.apply();
}

}  // namespace

detail::WorkGate& work_gate() { return detail::per_process<detail::WorkGate>(); }

void follow_work() { [[maybe_unused]] static const bool is_following = (redirect(false), true); }

void follow_exports() noexcept {
  [[maybe_unused]] static const bool has_tried = [] {
    try {
      redirect(true);
      detail::per_process<Exports>().are_followed = true;
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): following captures has failed too, and said why
    }
    return true;
  }();
}

bool is_exported(const void* start, std::size_t bytes) {
  auto& exports = detail::per_process<Exports>();
  const std::scoped_lock lock{exports.mutex};
  const auto first = exports.addresses.lower_bound(reinterpret_cast<Word>(start));
  return !exports.are_followed || (first != exports.addresses.end() && *first - reinterpret_cast<Word>(start) < bytes);
}

void forget_exports(const void* start, std::size_t bytes) {
  auto& exports = detail::per_process<Exports>();
  const std::scoped_lock lock{exports.mutex};
  exports.addresses.erase(exports.addresses.lower_bound(reinterpret_cast<Word>(start)),
                          exports.addresses.lower_bound(reinterpret_cast<Word>(start) + bytes));
}

}  // namespace tidemark::cuda
