// The calls in both directions between the offloaders and tidemark/_torch_offload.py.

#include "bindings/torch/backend/offloading.hpp"

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <string>

#include "tidemark/api.hpp"

#include "bindings/torch/backend/backend.hpp"
#include "bindings/torch/backend/python_object.hpp"

namespace tidemark::pytorch {
namespace {

class PythonSavedTensors final : public SavedTensors {
 public:
  explicit PythonSavedTensors(void* object) : object_{object} {}

  /// Makes every later call fail, as the interpreter is about to be taken apart.
  void close() { is_open_ = false; }

  bool is_in_backward() override { return Backend::get().torch.current_graph_task() != Attribution::no_pass; }
  void search(int device, std::size_t bytes, Scope scope) override {
    call("search", static_cast<std::uint64_t>(device), bytes, scope == Scope::all);
  }
  bool is_idle(StorageId storage) override { return call("is_idle", storage) != 0; }
  void empty(StorageId storage) override { call("empty", storage); }
  void* refill(StorageId storage) override { return reinterpret_cast<void*>(call("refill", storage)); }

 private:
  template <class... Arguments>
  std::uint64_t call(const char* method, Arguments... arguments) const {
    return is_open_ ? object_.call(method, {static_cast<std::uint64_t>(arguments)...}) : 0;
  }

  const PythonObject object_;
  std::atomic<bool> is_open_{true};
};

constinit std::atomic<PythonSavedTensors*> python_saved_tensors = nullptr;

/// Runs `action` on the device's offloader if it has one, and returns null or else what went wrong.
template <class Action>
const char* with_offloader(int device, Action action) noexcept {
  thread_local std::string failure;
  const Backend& backend = Backend::get();
  const Gpu* gpu = backend.find_gpu(device);
  if (gpu == nullptr || gpu->offloader() == nullptr || !backend.is_running()) return nullptr;
  try {
    action(*gpu->offloader());
    return nullptr;
  } catch (const std::exception& error) {
    failure = error.what();
    return failure.c_str();
  }
}

}  // namespace

SavedTensors* find_saved_tensors() { return python_saved_tensors.load(); }

// These come after an installation. All but the first two may wait, so they are called without Python's lock.
extern "C" {

/// `saved_tensors` is a Python object that has the methods of SavedTensors, and is never destroyed.
TIDEMARK_API void tidemark_torch_offload_from(void* saved_tensors) {
  python_saved_tensors = new PythonSavedTensors{saved_tensors};
}

TIDEMARK_API bool tidemark_torch_may_offload() noexcept {
  return std::ranges::any_of(Backend::get().gpus(), [](const Gpu* gpu) { return gpu->offloader() != nullptr; });
}

TIDEMARK_API void tidemark_torch_offload_stop() noexcept {
  python_saved_tensors.load()->close();
  for (const Gpu* gpu : Backend::get().gpus())
    with_offloader(gpu->index, [](Offloader& offloader) { offloader.stop(); });
}

TIDEMARK_API void tidemark_torch_offload_end_step() noexcept {
  for (const Gpu* gpu : Backend::get().gpus()) {
    if (const char* failure = with_offloader(gpu->index, [](Offloader& offloader) { offloader.end_step(); })) {
      diagnose(failure);
    }
  }
}

TIDEMARK_API bool tidemark_torch_offload_offer(int device, StorageId storage, void* block, std::size_t size) noexcept {
  bool is_taken = false;
  with_offloader(device, [&](Offloader& offloader) { is_taken = offloader.offer(storage, block, size); });
  return is_taken;
}

TIDEMARK_API void tidemark_torch_offload_claim(int device, StorageId storage) noexcept {
  with_offloader(device, [&](Offloader& offloader) { offloader.claim(storage); });
}

/// Returns null, or else why the block does not have the storage's contents.
TIDEMARK_API const char* tidemark_torch_offload_hand_over(int device, StorageId storage, void* block) noexcept {
  return with_offloader(device, [&](Offloader& offloader) {
    const LibTorch& torch = Backend::get().torch;
    offloader.hand_over(storage, block, torch.describe(torch.current_stream(static_cast<abi::DeviceIndex>(device))));
  });
}

TIDEMARK_API bool tidemark_torch_offload_try_drop(int device, StorageId storage) noexcept {
  bool is_dropped = true;
  with_offloader(device, [&](Offloader& offloader) { is_dropped = offloader.try_drop(storage); });
  return is_dropped;
}

}  // extern "C"

}  // namespace tidemark::pytorch
