// What the Python package calls to watch PyTorch's own allocator.

#include <array>
#include <exception>
#include <limits>
#include <memory>
#include <string>

#include <dlfcn.h>

#include "tidemark/error.hpp"
#include "tidemark/events/watched_caches.hpp"
#include "tidemark/python_stack.hpp"
#include "tidemark/torch/native_allocator.hpp"

#include "frameworks/torch/device_trace.hpp"

namespace tidemark::frameworks {
namespace {

bool driver_is_capturing(void* stream) {
  using Query = int(void* stream, int* status);
  static auto* const query = [] {
    void* const driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    return reinterpret_cast<Query*>(driver != nullptr ? dlsym(driver, "cuStreamIsCapturing") : nullptr);
  }();
  int status = 0;
  return stream != nullptr && query != nullptr && query(stream, &status) == 0 && status != 0;
}

/// The traces of all devices. PyTorch's allocator is not safe against an exception from its callbacks, so if the host
/// runs out of memory an event is lost instead.
class TorchTraces {
 public:
  explicit TorchTraces(bool is_late) : is_late_{is_late} {}

  [[gnu::hot]] void follow(const torch_abi::TraceEntry& entry) noexcept try {
    if (entry.device < 0 || !birth_.is_current()) return;
    const std::unique_ptr<DeviceTrace>& trace = devices_[static_cast<std::uint8_t>(entry.device)];
    if (trace == nullptr) return begin(entry);
    trace->follow(entry);
  } catch (const std::exception& error) {
    diagnose(error.what());
  }

  void out_of_memory(std::int64_t device, std::size_t ceiling, std::size_t device_free) noexcept try {
    if (const auto& trace = devices_.at(static_cast<std::size_t>(device))) trace->out_of_memory(ceiling, device_free);
  } catch (const std::exception& error) {
    diagnose(error.what());
  }

 private:
  [[gnu::cold]] void begin(const torch_abi::TraceEntry& first) {
    // A snapshot has an entry for every device, even those that the program never uses.
    if (first.action == torch_abi::Action::snapshot) return;
    std::unique_ptr<DeviceTrace>& trace = devices_[static_cast<std::uint8_t>(first.device)];
    trace = std::make_unique<DeviceTrace>(first.device, is_late_, driver_is_capturing);
    trace->follow(first);
  }

  const bool is_late_;
  const BirthProcess birth_;
  /// Each is made under its device's lock.
  std::array<std::unique_ptr<DeviceTrace>, std::numeric_limits<std::int8_t>::max() + 1> devices_;
};

}  // namespace

/// Call it once, after PyTorch has initialised CUDA. `is_late` says that its allocator has memory already. Returns
/// null, or else why nothing has been attached.
extern "C" TIDEMARK_API const char* tidemark_watch_torch_cache(const char* version, bool is_late) noexcept {
  thread_local std::string refusal;
  try {
    const NativeAllocator allocator{layout_of_torch(version)};
    python::start();
    // It is never destroyed, as tensors are freed until the very end of the process.
    auto* traces = new TorchTraces{is_late};
    allocator.attach([traces](std::int64_t device, std::size_t /*segment_bytes*/, std::size_t ceiling,
                              std::size_t device_free) { traces->out_of_memory(device, ceiling, device_free); });
    allocator.attach([traces](const torch_abi::TraceEntry& entry) { traces->follow(entry); });
    events::watched_caches::add_library(torch_cache_library);
    return nullptr;
  } catch (const std::exception& error) {
    refusal = error.what();
    return refusal.c_str();
  }
}

}  // namespace tidemark::frameworks
