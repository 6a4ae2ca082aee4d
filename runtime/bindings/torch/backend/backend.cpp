#include "bindings/torch/backend/backend.hpp"

#include <algorithm>
#include <cstdlib>
#include <exception>
#include <utility>

#include "tidemark/error.hpp"

namespace tidemark::pytorch {

Backend& Backend::prepare(std::string_view version) {
  static Backend& only = [&]() -> Backend& {
    instance = new Backend{version};
    // PyTorch was loaded earlier, so its static objects are destroyed after this has run.
    static_cast<void>(std::atexit([] { instance->is_exiting_ = true; }));
    return *instance;
  }();
  return only;
}

void Backend::add_gpus(int count) {
  const std::scoped_lock lock{mutex_};
  if (!gpus().empty()) return;
  cuda_process_ = BirthProcess{};
  const std::size_t size = std::min(static_cast<std::size_t>(count), gpus_.size());
  for (std::size_t index = 0; index < size; ++index)
    gpus_[index] = new Gpu{torch, static_cast<abi::DeviceIndex>(index)};
  gpu_count_.store(size, std::memory_order_release);

  // PyTorch's allocator is not safe against an exception from a tracker.
  torch.native.attach(abi::TraceTracker{[this](const abi::TraceEntry& entry) noexcept {
    try {
      if (Gpu* gpu = find_gpu(entry.device); gpu != nullptr && is_running()) gpu->follow_native(entry);
    } catch (const std::exception& error) {
      diagnose(error.what());
    }
  }});
}

void Backend::add_oom_observer(abi::OomObserver observer) {
  const std::scoped_lock lock{mutex_};
  oom_observers_.push_back(std::move(observer));
}

std::vector<abi::OomObserver> Backend::oom_observers() {
  const std::scoped_lock lock{mutex_};
  return oom_observers_;
}

}  // namespace tidemark::pytorch
