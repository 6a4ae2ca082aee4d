#include "bindings/torch/tensor_memory.hpp"

#include <algorithm>
#include <exception>
#include <optional>
#include <source_location>
#include <string>
#include <utility>

#include "tidemark/events/annotations.hpp"

namespace tidemark::pytorch {
namespace {

class ScopedEvent {
 public:
  explicit ScopedEvent(Device& device) : device_{device}, handle_{device.create_event()} {}
  ScopedEvent(const ScopedEvent&) = delete;
  ScopedEvent& operator=(const ScopedEvent&) = delete;
  ~ScopedEvent() { device_.destroy_event(handle_); }

  EventHandle handle() const { return handle_; }

 private:
  Device& device_;
  EventHandle handle_;
};

/// External streams come and go, and each that is remembered has a cache.
constexpr std::size_t most_streams = 1024;

}  // namespace

const TensorMemory::Wrappers& TensorMemory::wrappers_of(TorchStream stream) {
  const bool per_thread = stream.handle == StreamHandle::per_thread;
  const StreamKey key{stream.handle, per_thread ? std::this_thread::get_id() : std::thread::id{}};
  auto known = streams_.find(key);
  if (known == streams_.end()) {
    if (streams_.size() >= most_streams)
      std::erase_if(streams_, [](const auto& entry) { return !entry.second.borrowed; });
    std::string name = "external";
    if (stream.handle == StreamHandle::process_default) {
      name = "default";
    } else if (stream.lasting) {
      name = "side " + std::to_string(++side_streams_);
    }
    known = streams_.emplace(key, Wrappers{runtime_.framework_stream(stream.handle, name)}).first;
  }
  Wrappers& wrappers = known->second;
  if (stream.lasting && !wrappers.borrowed) {
    wrappers.borrowed = runtime_.borrow_stream(stream.handle, wrappers.allocating.name());
  }
  return wrappers;
}

void* TensorMemory::allocate(std::size_t bytes, TorchStream stream, Label label) {
  if (bytes == 0) return nullptr;
  const AllocationOptions options{.label = label, .where = std::source_location{}};
  // A child may have inherited the lock held, and the runtime will say why it cannot allocate.
  if (is_inherited()) return runtime_.allocate_raw(bytes, any_stream_, options);

  std::unique_lock lock{mutex_};
  const Stream& usual = wrappers_of(stream).allocating;
  std::optional<Stream> capturing = graphs_.join(usual);
  const bool is_captured = capturing.has_value();
  const Stream chosen = std::move(capturing).value_or(usual);
  lock.unlock();
  void* const block = runtime_.allocate_raw(bytes, chosen, options);
  if (is_captured) events::classify(block, Category::graph_pools, {});
  return block;
}

// NOLINTNEXTLINE(bugprone-exception-escape): only if there is no host memory for a message
void TensorMemory::free(void* block) noexcept {
  if (is_inherited()) return;
  try {
    const std::scoped_lock lock{mutex_};
    follow_late_uses(block);
  } catch (const DriverShutDown&) {
    return;
  } catch (const std::exception& error) {
    diagnose(std::string{"a tensor's memory is not freed, as its last use is unknown: "} + error.what());
    return;
  }
  runtime_.free_raw(block);
}

bool TensorMemory::use_if_ours(void* block, const Stream& stream) {
  try {
    runtime_.use_on(block, stream);
    return true;
  } catch (const InvalidInput&) {
    return false;
  }
}

void TensorMemory::record_stream(void* block, TorchStream stream) {
  if (block == nullptr || is_inherited()) return;
  const std::scoped_lock lock{mutex_};
  const Wrappers& user = wrappers_of(stream);
  const bool ours = use_if_ours(block, graphs_.join(user.allocating).value_or(user.borrowed.value_or(user.allocating)));
  if (ours && stream.handle == StreamHandle::process_default) used_on_default_.insert(block);
}

void TensorMemory::record_peer_stream(void* block, Device& peer, StreamHandle stream) {
  if (block == nullptr || is_inherited()) return;
  const std::scoped_lock lock{mutex_};
  if (!follower_) follower_ = runtime_.make_stream("other devices");
  if (use_if_ours(block, *follower_)) peer_uses_[block].emplace(&peer, stream);
}

/// The recorded streams that PyTorch's own allocator, too, looks at only when the block is freed.
void TensorMemory::follow_late_uses(void* block) {
  // In a green context, the default stream is not the one that was borrowed.
  if (used_on_default_.erase(block) != 0 && runtime_.device().in_other_context()) runtime_.use_on(block, any_stream_);

  const auto uses = peer_uses_.extract(block);
  if (uses.empty() || !follower_) return;
  for (const auto& [peer, stream] : uses.mapped()) {
    const ScopedEvent done{*peer};
    peer->record(done.handle(), stream);
    runtime_.device().wait_for_peer(follower_->handle(), *peer, done.handle());
  }
}

void TensorMemory::begin_capture(PoolId pool, TorchStream origin, StreamFilter takes_part) {
  const std::scoped_lock lock{mutex_};
  graphs_.begin(pool, wrappers_of(origin).allocating, std::move(takes_part));
}

void TensorMemory::end_capture(PoolId pool) {
  const std::scoped_lock lock{mutex_};
  graphs_.end(pool);
}

void TensorMemory::release_pool(PoolId pool) {
  if (is_inherited()) return;
  const std::scoped_lock lock{mutex_};
  graphs_.release(pool);
}

void TensorMemory::empty_cache() {
  if (is_inherited()) return;
  std::unique_lock lock{mutex_};
  if (graphs_.any_capture()) return;
  lock.unlock();
  runtime_.trim();
}

std::size_t TensorMemory::room() const {
  const PoolStats stats = runtime_.stats();
  return stats.bytes.cached + std::min(stats.limit - stats.bytes.reserved, runtime_.device().free_bytes());
}

}  // namespace tidemark::pytorch
