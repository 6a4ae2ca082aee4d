#include "bindings/torch/tensor_memory.hpp"

#include <algorithm>
#include <exception>
#include <optional>
#include <string>
#include <utility>

#include "tidemark/saturating.hpp"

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
    add_lasting(wrappers.allocating);
  }
  return wrappers;
}

void TensorMemory::add_lasting(const Stream& stream) {
  detail::FrameworkPool::promise_lasting(stream);
  if (++lasting_streams_ > slots / 2) return;
  std::size_t slot = slot_of(static_cast<std::uintptr_t>(stream.handle()));
  while (lasting_[slot].stream.load() != nullptr) slot = (slot + 1) % slots;
  lasting_[slot].handle = stream.handle();
  lasting_[slot].stream.store(&stream, std::memory_order_release);
}

Stream TensorMemory::allocating_stream(TorchStream stream) {
  // A child may have inherited the lock held, and the runtime will say why it cannot allocate.
  if (is_inherited()) return any_stream_;
  const std::scoped_lock lock{mutex_};
  return wrappers_of(stream).allocating;
}

void* TensorMemory::allocate(std::size_t bytes, TorchStream stream, TensorOptions options) {
  if (bytes == 0) return nullptr;
  if (void* block = try_allocate(bytes, stream, options)) return block;
  return runtime_.allocate_raw(bytes, allocating_stream(stream), options_for(options));
}

// NOLINTNEXTLINE(bugprone-exception-escape): only if there is no host memory for a message
bool TensorMemory::follow_late_uses(void* block) noexcept {
  if (is_inherited()) return false;
  try {
    const std::scoped_lock lock{mutex_};
    wait_for_late_uses(block);
    return true;
  } catch (const DriverShutDown&) {
    return false;
  } catch (const std::exception& error) {
    diagnose(std::string{"a tensor's memory is not freed, as its last use is unknown: "} + error.what());
    return false;
  }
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
  // PyTorch's own allocator, too, drops the uses that are recorded in a capture.
  if (private_pools_.is_captured(stream.handle)) return;
  const std::scoped_lock lock{mutex_};
  const Wrappers& user = wrappers_of(stream);
  const bool ours = use_if_ours(block, user.borrowed.value_or(user.allocating));
  if (!ours || stream.handle != StreamHandle::process_default) return;
  note_late_use(block);
  used_on_default_.insert(block);
}

void TensorMemory::note_late_use(void* block) {
  if (!used_on_default_.contains(block) && !peer_uses_.contains(block)) ++late_uses_[slot_of(block)];
}

void TensorMemory::record_peer_stream(void* block, Device& peer, StreamHandle stream) {
  if (block == nullptr || is_inherited()) return;
  const std::scoped_lock lock{mutex_};
  if (!follower_) follower_ = runtime_.make_stream("other devices");
  if (!use_if_ours(block, *follower_)) return;
  note_late_use(block);
  peer_uses_[block].emplace(&peer, stream);
}

/// The recorded streams that PyTorch's own allocator, too, looks at only when the block is freed.
void TensorMemory::wait_for_late_uses(void* block) {
  if (!used_on_default_.contains(block) && !peer_uses_.contains(block)) return;
  --late_uses_[slot_of(block)];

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

std::size_t TensorMemory::empty_cache() {
  return is_inherited() || private_pools_.any_capture() ? 0 : runtime_.trim(MemoryKind::device);
}

std::size_t TensorMemory::room() const {
  const PoolStats stats = runtime_.stats();
  const std::size_t reserved = stats.resident() + pool_.figures().outside.reserved;
  return stats.bytes.cached + std::min(sub_sat(stats.limit, reserved), runtime_.device().free_bytes());
}

}  // namespace tidemark::pytorch
