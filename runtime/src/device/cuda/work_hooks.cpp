#include "device/cuda/work_hooks.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <exception>
#include <mutex>
#include <set>
#include <span>
#include <string_view>
#include <vector>

#include <cuda.h>
#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

#include "tidemark/detours.hpp"
#include "tidemark/error.hpp"
#include "tidemark/hook_table.hpp"
#include "tidemark/per_process.hpp"

#include "device/cuda/kernel_arguments.hpp"

namespace tidemark::cuda {
namespace {

enum class Effect : std::uint8_t {
  launches,  ///< a kernel, which is the argument `subject`
  replays,   ///< a graph
  accesses,  ///< memory, which its first arguments may name
  exports,   ///< the memory at the argument `subject`
};

/// The functions whose names begin alike. Their versions and per-thread forms differ only in how the names end, so this
/// covers those of later drivers too.
struct Family {
  std::string_view prefix;
  Effect effect;
  std::size_t subject = 0;
  std::size_t detail = 0;  ///< the argument that has a kernel's parameters, or an export's size; 0 if none has
};

/// A function belongs to the first that fits.
constexpr auto families = std::to_array<Family>({
    {"cuLaunchKernelEx", Effect::launches, 1, 2},
    {"cuLaunchKernel", Effect::launches, 0, 9},
    {"cuLaunch", Effect::accesses},
    {"cuGraphLaunch", Effect::replays},
    {"cuMemcpy", Effect::accesses},
    {"cuMemset", Effect::accesses},
    {"cuMemBatch", Effect::accesses},
    {"cuStreamBatchMemOp", Effect::accesses},
    {"cuStreamWaitValue", Effect::accesses},
    {"cuStreamWriteValue", Effect::accesses},
    {"cuMemGetHandleForAddressRange", Effect::exports, 1, 2},
    {"cuMemRetainAllocationHandle", Effect::exports, 1},
    {"cuMulticastBindAddr", Effect::exports, 2, 3},
    {"cuPointerSetAttribute", Effect::exports, 2},  // GPUDirect RDMA asks for it before a registration
    {"ibv_reg_mr", Effect::exports, 1, 2},
});

using hooks::Word;
using hooks::Words;

void note_call(const Family& family, const Words& words) {
  const detail::WorkGate& gate = work_gate();
  if (family.effect == Effect::exports) {
    exported_memory().add(words.at(family.subject),
                          family.detail != 0 ? std::max<Word>(words.at(family.detail), 1) : 1);
  } else if (family.effect == Effect::replays) {
    gate.note_replay();
  } else if (family.effect == Effect::accesses) {
    const std::span<const std::byte> first_two = std::as_bytes(std::span{words}.first(2));
    gate.note({&first_two, 1});
  } else if (gate.is_observed()) {
    const KernelArguments arguments{reinterpret_cast<CUfunction>(words.at(family.subject)),
                                    reinterpret_cast<void**>(words.at(family.detail)),
                                    reinterpret_cast<void**>(words.at(family.detail + 1))};
    gate.note(arguments.all());
  }
}

[[gnu::noinline]] Word call_through_gate(const hooks::Hook<const Family*>& hook, const Words& words) {
  const detail::WorkGate::Pass pass{work_gate()};
  const Word result = hook.call_original(words);
  // A driver may refuse to set an attribute of a page, and the caller go on to register it.
  if (static_cast<std::uint32_t>(result) == CUDA_SUCCESS || hook.details->effect == Effect::exports)
    note_call(*hook.details, words);
  return result;
}

/// Driver 580 has 144.
using WorkHooks = hooks::HookTable<const Family*, 320, call_through_gate>;

/// The names of all that a library exports or imports. Each is followed by a null.
std::vector<std::string_view> symbol_names(void* library) {
  link_map* map = nullptr;
  if (dlinfo(library, RTLD_DI_LINKMAP, static_cast<void*>(&map)) != 0) throw SystemError{"the driver is not loaded"};
  const char* next = nullptr;
  std::size_t bytes = 0;
  for (const auto* entry = map->l_ld; entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == DT_STRTAB) next = reinterpret_cast<const char*>(entry->d_un.d_ptr);
    if (entry->d_tag == DT_STRSZ) bytes = entry->d_un.d_val;
  }
  if (next == nullptr) throw SystemError{"the driver has no symbols"};
  std::vector<std::string_view> names;
  for (const char* const end = next + bytes; next < end; next += names.back().size() + 1) names.emplace_back(next);
  return names;
}

/// Redirects the functions that export, or else all the others.
void redirect(void* library, bool exports) {
  static constinit std::mutex mutex;
  const std::scoped_lock lock{mutex};
  std::set<void*> redirected;  // a function may have several names
  hooks::Detours detours;
  for (const std::string_view name : symbol_names(library)) {
    const auto* family = std::ranges::find_if(families, [&](const Family& it) { return name.starts_with(it.prefix); });
    if (family == families.end() || (family->effect == Effect::exports) != exports) continue;
    void* const function = dlsym(library, name.data());  // NOLINT(bugprone-suspicious-stringview-data-usage)
    if (function == nullptr || !redirected.insert(function).second) continue;
    WorkHooks::add(detours, name, function, family);
  }
  detours.apply();
}

void* loaded_driver() { return dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD); }

/// With nvidia_peermem, InfiniBand's library registers GPU memory with no call of the driver. NCCL loads it late, so on
/// such a machine it is loaded now. Null if it cannot matter.
void* infiniband_library() {
  const bool has_peermem = access("/sys/module/nvidia_peermem", F_OK) == 0;
  return dlopen("libibverbs.so.1", has_peermem ? RTLD_LAZY : RTLD_LAZY | RTLD_NOLOAD);
}

}  // namespace

detail::WorkGate& work_gate() { return detail::per_process<detail::WorkGate>(); }

void follow_work() { [[maybe_unused]] static const bool is_following = (redirect(loaded_driver(), false), true); }

ExportedMemory& exported_memory() { return detail::per_process<ExportedMemory>(); }

bool follow_exports() noexcept {
  static const bool is_following = [] {
    try {
      redirect(loaded_driver(), true);
      if (void* const library = infiniband_library()) redirect(library, true);
      return true;
    } catch (const std::exception&) {
      return false;
    }
  }();
  return is_following;
}

}  // namespace tidemark::cuda
