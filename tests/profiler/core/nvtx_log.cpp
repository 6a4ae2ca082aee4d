// An NVTX tool that needs no GPU. Name this module in NVTX_INJECTION64_PATH, and it writes a line for each end of a
// range, "push DOMAIN NAME" or "pop DOMAIN", to the file named in TIDEMARK_NVTX_LOG.

#include <cstdio>
#include <cstdlib>
#include <forward_list>
#include <mutex>
#include <string>

#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>

namespace {

std::FILE* log_file = nullptr;

std::mutex texts_mutex;
auto& texts = *new std::forward_list<std::string>;  // never destroyed, as ranges go on while the process exits

// The handle of a domain or a registered string is its text.
const char* keep(const char* text) {
  const std::scoped_lock lock{texts_mutex};
  return texts.emplace_front(text).c_str();
}

const char* text_of(const void* handle) { return static_cast<const char*>(handle); }

template <class Handle>
Handle handle_of(const char* text) {
  return reinterpret_cast<Handle>(const_cast<char*>(keep(text)));
}

nvtxDomainHandle_t create_domain(const char* name) { return handle_of<nvtxDomainHandle_t>(name); }

nvtxStringHandle_t register_string(nvtxDomainHandle_t /*domain*/, const char* text) {
  return handle_of<nvtxStringHandle_t>(text);
}

int push(nvtxDomainHandle_t domain, const nvtxEventAttributes_t* range) {
  const bool registered = range->messageType == NVTX_MESSAGE_TYPE_REGISTERED;
  std::fprintf(log_file, "push %s %s\n", text_of(domain),
               registered ? text_of(range->message.registered) : "(not registered)");
  return NVTX_NO_PUSH_POP_TRACKING;
}

int pop(nvtxDomainHandle_t domain) {
  std::fprintf(log_file, "pop %s\n", text_of(domain));
  return NVTX_NO_PUSH_POP_TRACKING;
}

}  // namespace

/// Called once by each library that uses NVTX. Returns 0 to decline.
// NOLINTNEXTLINE(readability-identifier-naming): NVTX looks for this name
extern "C" [[gnu::visibility("default")]] int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_table) {
  const char* path = std::getenv("TIDEMARK_NVTX_LOG");  // NOLINT(concurrency-mt-unsafe): nothing calls setenv
  if (log_file == nullptr && path != nullptr) log_file = std::fopen(path, "we");
  if (log_file == nullptr) return 0;

  const auto* callbacks = static_cast<const NvtxExportTableCallbacks*>(get_table(NVTX_ETID_CALLBACKS));
  NvtxFunctionTable table = nullptr;
  unsigned size = 0;
  if (callbacks->GetModuleFunctionTable(NVTX_CB_MODULE_CORE2, &table, &size) == 0) return 0;
  *table[NVTX_CBID_CORE2_DomainCreateA] = reinterpret_cast<NvtxFunctionPointer>(create_domain);
  *table[NVTX_CBID_CORE2_DomainRegisterStringA] = reinterpret_cast<NvtxFunctionPointer>(register_string);
  *table[NVTX_CBID_CORE2_DomainRangePushEx] = reinterpret_cast<NvtxFunctionPointer>(push);
  *table[NVTX_CBID_CORE2_DomainRangePop] = reinterpret_cast<NvtxFunctionPointer>(pop);
  return 1;
}
