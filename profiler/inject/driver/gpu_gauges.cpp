#include "inject/driver/gpu_gauges.hpp"

#include <array>
#include <climits>
#include <map>
#include <vector>

#include <cuda.h>
#include <dlfcn.h>
#include <nvml.h>
#include <unistd.h>

#include "tidemark/events/self_reported.hpp"

#include "inject/driver/own_usage.hpp"

/// Whether that function is in the library, and has returned success, which is 0 for the driver and NVML alike.
#define TIDEMARK_TRY(library, function, ...) succeeds<decltype(function)>(library, #function, __VA_ARGS__)

namespace tidemark::inject {
namespace {

template <class Function>
bool succeeds(void* library, const char* name, auto... arguments) {
  auto* const function = library != nullptr ? reinterpret_cast<Function*>(dlsym(library, name)) : nullptr;
  return function != nullptr && function(arguments...) == 0;
}

void* cuda_library() {
  static void* const library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
  return library;
}

void* nvml_library() {
  static void* const library = []() -> void* {
    void* const loaded = dlopen("libnvidia-ml.so.1", RTLD_NOW);
    return TIDEMARK_TRY(loaded, nvmlInitWithFlags, 0U) ? loaded : nullptr;
  }();
  return library;
}

/// While this lives, the thread's driver calls are not counted as the program's, and cannot invalidate a capture on
/// another thread.
class InternalCallGuard {
 public:
  InternalCallGuard() { exchange_mode(); }
  InternalCallGuard(const InternalCallGuard&) = delete;
  InternalCallGuard& operator=(const InternalCallGuard&) = delete;
  ~InternalCallGuard() { exchange_mode(); }

 private:
  void exchange_mode() { TIDEMARK_TRY(cuda_library(), cuThreadExchangeStreamCaptureMode, &other_mode_); }

  events::SelfReported own_calls_;
  CUstreamCaptureMode other_mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
};

Gauges::Device identify(int ordinal) {
  const InternalCallGuard internal_call;
  Gauges::Device gpu;
  std::array<char, 256> model{};
  CUuuid uuid{};
  if (TIDEMARK_TRY(cuda_library(), cuDeviceGetName, model.data(), int{model.size()}, ordinal)) gpu.model = model.data();
  if (TIDEMARK_TRY(cuda_library(), cuDeviceGetUuid_v2, &uuid, ordinal)) gpu.uuid = format_gpu_uuid(uuid.bytes);
  TIDEMARK_TRY(cuda_library(), cuDeviceTotalMem_v2, &gpu.total_bytes, ordinal);
  return gpu;
}

/// A slice of a partitioned GPU goes by another prefix in NVML. Null if it is not found.
nvmlDevice_t find_in_nvml(const std::string& uuid) {
  nvmlDevice_t device = nullptr;
  for (const std::string& name : {uuid, std::string{uuid}.replace(0, 3, "MIG")}) {
    if (TIDEMARK_TRY(nvml_library(), nvmlDeviceGetHandleByUUID, name.c_str(), &device)) return device;
  }
  return nullptr;
}

std::optional<std::vector<ListedProcess>> processes_on(nvmlDevice_t device) {
  std::vector<nvmlProcessInfo_t> found(256);
  auto count = static_cast<unsigned>(found.size());
  if (!TIDEMARK_TRY(nvml_library(), nvmlDeviceGetComputeRunningProcesses_v3, device, &count, found.data())) return {};
  std::vector<ListedProcess> processes;
  for (const nvmlProcessInfo_t& process : std::span{found}.first(count)) {
    const bool is_known = process.usedGpuMemory != ULLONG_MAX;  // which is NVML_VALUE_NOT_AVAILABLE
    processes.push_back({process.pid, is_known ? std::optional<std::size_t>{process.usedGpuMemory} : std::nullopt});
  }
  return processes;
}

class GpuGauges final : public Gauges {
 public:
  Device device(int ordinal, bool in_use) override {
    const auto [known, is_new] = devices_.try_emplace(ordinal);
    auto& [identity, in_nvml] = known->second;
    if (is_new) {
      identity = identify(ordinal);
      in_nvml = find_in_nvml(identity.uuid);
    }
    Device gpu = identity;
    if (in_nvml == nullptr) return gpu;
    if (nvmlMemory_t memory{}; TIDEMARK_TRY(nvml_library(), nvmlDeviceGetMemoryInfo, in_nvml, &memory)) {
      gpu.free_bytes = memory.free;
    }
    if (const auto processes = processes_on(in_nvml)) gpu.process_bytes = usage_.in(*processes, in_use);
    return gpu;
  }

  std::optional<std::size_t> reserved_by_pool(int ordinal, Handle pool) override {
    const InternalCallGuard internal_call;
    auto* handle = reinterpret_cast<CUmemoryPool>(pool);
    if (handle == nullptr && !TIDEMARK_TRY(cuda_library(), cuDeviceGetDefaultMemPool, &handle, ordinal)) return {};
    cuuint64_t bytes = 0;
    if (!TIDEMARK_TRY(cuda_library(), cuMemPoolGetAttribute, handle, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, &bytes)) {
      return {};
    }
    return bytes;
  }

  std::optional<Graphs> graphs(int ordinal) override {
    const InternalCallGuard internal_call;
    Graphs memory;
    const auto read = [ordinal](CUgraphMem_attribute attribute, std::size_t& bytes) {
      return TIDEMARK_TRY(cuda_library(), cuDeviceGetGraphMemAttribute, ordinal, attribute, &bytes);
    };
    const bool is_read = read(CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT, memory.reserved) &&
                         read(CU_GRAPH_MEM_ATTR_USED_MEM_CURRENT, memory.used);
    return is_read ? std::optional{memory} : std::nullopt;
  }

 private:
  std::map<int, std::pair<Device, nvmlDevice_t>> devices_;
  OwnUsage usage_{static_cast<std::uint32_t>(getpid())};
};

}  // namespace

std::unique_ptr<Gauges> make_gpu_gauges() { return std::make_unique<GpuGauges>(); }

}  // namespace tidemark::inject
