// An NVTX tool, which opens a Scope for each range that the application pushes.
//
// NVTX loads it at the first use in each library, which may be long before CUDA starts, and even while the profiler's
// own constructors run. So nothing here needs a constructor.

#include <algorithm>
#include <array>
#include <bit>
#include <cwchar>
#include <exception>
#include <filesystem>
#include <string>
#include <string_view>

#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>

#include "tidemark/scope.hpp"

#include "inject/slot.hpp"

namespace tidemark::inject {
namespace {

/// These do no work for NVTX once they are refused a domain. A Scope of Tidemark's own is a scope already, and XLA's
/// domain has a range for each kernel.
constexpr std::array<std::string_view, 2> refused_domains{"tidemark", "TSL"};
/// These have a range for each call, which says no more than the library's name does.
constexpr std::array<std::string_view, 13> library_domains{"CCCL",     "CUB",      "NCCL",    "NVSHMEM", "cuBLAS",
                                                           "cuBLASLt", "cuDNN",    "cuFFT",   "cuFile",  "cuRAND",
                                                           "cuSOLVER", "cuSPARSE", "cuTENSOR"};
/// Its address is the handle of them all.
constinit char ignored_domain = 0;

bool is_ignored(const void* domain) { return domain == &ignored_domain; }

/// Each domain has a stack of its own, and scopes have one between them. So a range that is popped from under another
/// domain's stays a scope until that one has gone too.
struct OpenRanges {
  struct Range {
    Slot<Scope> scope;
    nvtxDomainHandle_t domain = nullptr;
    bool is_popped = false;
  };

  /// The last is one too deep to be filed, and so tells the user of that limit.
  std::array<Range, Scope::max_depth + 1> ranges{};
  std::size_t count = 0;
  std::size_t too_deep = 0;  ///< those beyond, which are only counted
};
constinit thread_local OpenRanges open_ranges;

std::string_view text_of(const char* text) { return text != nullptr ? text : ""; }

std::string text_of(const wchar_t* text) {
  return text != nullptr ? std::filesystem::path{std::u32string{text, text + std::wcslen(text)}}.string() : "";
}

/// A name that cannot be had is left out, and its range is still one.
Label label_of(const auto* text) noexcept {
  try {
    return Label{text_of(text)};
  } catch (const std::exception&) {
    return {};
  }
}

Label label_of(const nvtxEventAttributes_t* range) noexcept {
  if (range == nullptr) return {};
  if (range->messageType == NVTX_MESSAGE_TYPE_ASCII) return label_of(range->message.ascii);
  if (range->messageType == NVTX_MESSAGE_TYPE_UNICODE) return label_of(range->message.unicode);
  return range->messageType == NVTX_MESSAGE_TYPE_REGISTERED ? std::bit_cast<Label>(range->message.registered) : Label{};
}

/// It and `pop` return the depth of the range, from 0.
int push(nvtxDomainHandle_t domain, const auto* name) noexcept {
  if (is_ignored(domain)) return NVTX_NO_PUSH_POP_TRACKING;
  OpenRanges& open = open_ranges;
  if (open.count == open.ranges.size()) return static_cast<int>(open.count + open.too_deep++);
  OpenRanges::Range& range = open.ranges[open.count];
  range.scope.fill(label_of(name), std::source_location{});
  range.domain = domain;
  range.is_popped = false;
  return static_cast<int>(open.count++);
}

int pop(nvtxDomainHandle_t domain) noexcept {
  if (is_ignored(domain)) return NVTX_NO_PUSH_POP_TRACKING;
  OpenRanges& open = open_ranges;
  if (open.too_deep > 0) return static_cast<int>(open.count + --open.too_deep);

  std::size_t depth = open.count;
  while (depth > 0 && (open.ranges[depth - 1].is_popped || open.ranges[depth - 1].domain != domain)) --depth;
  if (depth == 0) return -1;  // NVTX's answer to a pop too many
  open.ranges[depth - 1].is_popped = true;
  while (open.count > 0 && open.ranges[open.count - 1].is_popped) open.ranges[--open.count].scope.clear();
  return static_cast<int>(depth - 1);
}

// The handle of a domain or a registered string is its Label.

template <class Letter>
nvtxDomainHandle_t create_domain(const Letter* name) noexcept {
  const Label label = label_of(name);
  const auto is_among = [&](const auto& names) { return std::ranges::find(names, label.text()) != names.end(); };
  if (is_among(refused_domains)) return nullptr;
  if (is_among(library_domains)) return reinterpret_cast<nvtxDomainHandle_t>(&ignored_domain);
  return std::bit_cast<nvtxDomainHandle_t>(label);
}

template <class Letter>
nvtxStringHandle_t register_string(nvtxDomainHandle_t domain, const Letter* text) noexcept {
  return std::bit_cast<nvtxStringHandle_t>(is_ignored(domain) ? Label{} : label_of(text));
}

template <class Name>
int push_in_default_domain(const Name* name) noexcept {
  return push(nullptr, name);
}

int pop_in_default_domain() noexcept { return pop(nullptr); }

/// The functions of one module of one library's NVTX. Those that are not set do nothing.
class Hooks {
 public:
  Hooks(const NvtxExportTableCallbacks& callbacks, NvtxCallbackModule module) {
    if (callbacks.GetModuleFunctionTable(module, &table_, &last_) == 0) table_ = nullptr;
  }

  void set(unsigned id, auto* function) const {
    if (table_ == nullptr || id > last_ || table_[id] == nullptr) return;
    *table_[id] = reinterpret_cast<NvtxFunctionPointer>(function);
  }

 private:
  NvtxFunctionTable table_ = nullptr;
  unsigned last_ = 0;
};

void hook_into(const NvtxExportTableCallbacks& callbacks) {
  const Hooks plain{callbacks, NVTX_CB_MODULE_CORE};
  plain.set(NVTX_CBID_CORE_RangePushA, push_in_default_domain<char>);
  plain.set(NVTX_CBID_CORE_RangePushW, push_in_default_domain<wchar_t>);
  plain.set(NVTX_CBID_CORE_RangePushEx, push_in_default_domain<nvtxEventAttributes_t>);
  plain.set(NVTX_CBID_CORE_RangePop, pop_in_default_domain);

  const Hooks in_domains{callbacks, NVTX_CB_MODULE_CORE2};
  in_domains.set(NVTX_CBID_CORE2_DomainCreateA, create_domain<char>);
  in_domains.set(NVTX_CBID_CORE2_DomainCreateW, create_domain<wchar_t>);
  in_domains.set(NVTX_CBID_CORE2_DomainRegisterStringA, register_string<char>);
  in_domains.set(NVTX_CBID_CORE2_DomainRegisterStringW, register_string<wchar_t>);
  in_domains.set(NVTX_CBID_CORE2_DomainRangePushEx, push<nvtxEventAttributes_t>);
  in_domains.set(NVTX_CBID_CORE2_DomainRangePop, pop);
}

}  // namespace
}  // namespace tidemark::inject

/// NVTX calls this once for each library that uses it, if NVTX_INJECTION64_PATH names this one. 0 declines.
// NOLINTNEXTLINE(readability-identifier-naming): NVTX looks for this name
extern "C" TIDEMARK_API int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_table) noexcept {
  const auto* callbacks = static_cast<const NvtxExportTableCallbacks*>(get_table(NVTX_ETID_CALLBACKS));
  if (callbacks == nullptr) return 0;
  tidemark::inject::hook_into(*callbacks);
  return 1;
}
