#pragma once

#include <algorithm>
#include <memory>
#include <mutex>
#include <string_view>
#include <utility>
#include <vector>

#include "tidemark/devices.hpp"
#include "tidemark/error.hpp"

#include "backends/interface/provider.hpp"

namespace tidemark::ops {

/// A library's handle, which serves one stream for as long as this lives, and then waits in a pool for the next stream
/// of the same device.
///
/// Handles are never destroyed: that would wait for the whole device, and crashes during exit. There are only as many
/// as there were streams using the library, or with its work in flight, at one time.
template <class Handle>
class PooledHandle {
 public:
  /// Makes one with `create` unless one is idle. Either way, the caller has yet to give it the stream and its modes.
  /// `cache` is the pool's name in the metrics.
  template <class Create>
  PooledHandle(Queue& queue, std::string_view cache, Create create)
      : stream_{queue.handle()}, entry_{take_idle(queue.device())} {
    queue.count_lookup(cache, entry_ != nullptr);
    if (entry_ != nullptr) return;
    auto fresh = std::make_unique<Entry>(open_device(queue.device().info().name));
    fresh->handle = create();
    entry_ = std::move(fresh);
  }
  PooledHandle(const PooledHandle&) = delete;
  PooledHandle& operator=(const PooledHandle&) = delete;

  ~PooledHandle() {
    try {
      entry_->device->record(entry_->released, stream_);
    } catch (const Error&) {
      return;  // the device has failed or shut down, so nobody could use the handle
    }
    const std::scoped_lock lock{pool.mutex};
    pool.idle.push_back(std::move(entry_));
  }

  operator Handle() const noexcept { return entry_->handle; }

 private:
  struct Entry {
    explicit Entry(std::shared_ptr<Device> owner) : device{std::move(owner)}, released{device->create_event()} {}
    Entry(const Entry&) = delete;
    Entry& operator=(const Entry&) = delete;
    ~Entry() { device->destroy_event(released); }

    std::shared_ptr<Device> device;
    /// A handle has device memory of its own, so the next stream must not have it before the last one's work is done.
    EventHandle released;
    Handle handle{};
  };

  struct Pool {
    std::mutex mutex;
    std::vector<std::unique_ptr<Entry>> idle;
  };

  static std::unique_ptr<Entry> take_idle(Device& device) {
    const std::scoped_lock lock{pool.mutex};
    const auto found = std::ranges::find_if(pool.idle, [&](const auto& entry) {
      return entry->device.get() == &device && device.is_done(entry->released);
    });
    if (found == pool.idle.end()) return nullptr;
    std::unique_ptr<Entry> entry = std::move(*found);
    pool.idle.erase(found);
    return entry;
  }

  static inline Pool& pool = *new Pool;

  StreamHandle stream_;
  std::unique_ptr<Entry> entry_;
};

}  // namespace tidemark::ops
