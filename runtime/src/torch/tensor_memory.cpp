#include "torch/tensor_memory.hpp"

#include <algorithm>
#include <exception>
#include <source_location>
#include <string>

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

}  // namespace

const Stream& TensorMemory::outside_capture(TorchStream stream) {
  if (const auto known = lasting_.find(stream.handle); known != lasting_.end()) return known->second;
  if (!stream.lasting) return anywhere_;
  const std::size_t side_streams = lasting_.size() - lasting_.count(StreamHandle::process_default);
  const std::string name =
      stream.handle == StreamHandle::process_default ? "default" : "side " + std::to_string(side_streams + 1);
  return lasting_.emplace(stream.handle, runtime_.borrow_stream(stream.handle, name)).first->second;
}

void* TensorMemory::allocate(std::size_t bytes, TorchStream stream, Label label) {
  if (bytes == 0) return nullptr;
  const AllocationOptions options{.label = label, .where = std::source_location{}};
  // A child may have inherited the lock held, and the runtime will say why it cannot allocate.
  if (is_inherited()) return runtime_.allocate_raw(bytes, anywhere_, options);

  std::unique_lock lock{mutex_};
  const Stream& usual = outside_capture(stream);
  const GraphPools::Member* member = graphs_.member(stream.handle);
  if (member == nullptr) [[likely]] {
    lock.unlock();
    return runtime_.allocate_raw(bytes, usual, options);
  }

  const Stream captured = member->stream;
  const GraphPools::Memory memory = member->memory;
  lock.unlock();
  void* block = runtime_.allocate_raw(bytes, captured, options);
  lock.lock();
  graphs_.note_captured(block, memory);
  return block;
}

// NOLINTNEXTLINE(bugprone-exception-escape): only if there is no host memory for a message
void TensorMemory::free(void* block) noexcept {
  if (is_inherited()) return;
  try {
    const std::scoped_lock lock{mutex_};
    // A graph's output is used wherever the graph was replayed, and nobody records that stream.
    if (graphs_.forget(block)) runtime_.use_on(block, anywhere_);
    if (!peer_uses_.empty()) follow_peers(block);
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
  const Stream& usual = outside_capture(stream);
  const GraphPools::Member* member = graphs_.member(stream.handle);
  use_if_ours(block, member != nullptr ? member->stream : usual);
}

void TensorMemory::record_peer_stream(void* block, Device& peer, StreamHandle stream) {
  if (block == nullptr || is_inherited()) return;
  const std::scoped_lock lock{mutex_};
  if (!follower_) follower_ = runtime_.make_stream("other devices");
  if (use_if_ours(block, *follower_)) peer_uses_[block].emplace(&peer, stream);
}

void TensorMemory::follow_peers(void* block) {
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
  outside_capture(origin);  // so that one of PyTorch's own stays borrowed afterwards
  graphs_.begin(pool, origin.handle, std::move(takes_part));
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
  // PyTorch's own allocator waits for the whole device here, which hides a missing record_stream. Unmapping under such
  // a kernel would turn a program that works into one that faults.
  Device& device = runtime_.device();
  const ScopedEvent all_work{device};
  device.record_all(all_work.handle());
  lock.unlock();
  device.synchronize(all_work.handle());
  runtime_.trim();
}

std::size_t TensorMemory::room() const {
  const PoolStats stats = runtime_.stats();
  return stats.bytes.cached + std::min(stats.limit - stats.bytes.reserved, runtime_.device().free_bytes());
}

}  // namespace tidemark::pytorch
