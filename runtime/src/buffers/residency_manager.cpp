#include "buffers/residency_manager.hpp"

#include <limits>
#include <string>
#include <string_view>
#include <utility>

#include <fmt/format.h>

#include "tidemark/error.hpp"

#include "buffers/buffer_state.hpp"

namespace tidemark::detail {
namespace {

/// Evicts buffers from one kind of memory, and remembers why any eviction failed.
class Evictor {
 public:
  Evictor(MemoryKind kind, SpillCause cause) : kind_{kind}, cause_{cause} {}

  bool evict(BufferState& buffer) {
    if (buffer.is_migration_locked()) return false;
    if (kind_ != MemoryKind::device) return buffer.drop_host_copy(kind_);
    try {
      return buffer.spill(cause_, buffer.bytes() < host_refused_);
    } catch (const OutOfMemory& error) {
      // Smaller buffers may still fit, and others have a host side already.
      host_refused_ = buffer.bytes();
      note(buffer, error);
    } catch (const InvalidInput& error) {
      note(buffer, error);
    } catch (const DriverShutDown&) {
      throw;  // its data is gone, spilled or not
    } catch (const SystemError& error) {
      throw SystemError{fmt::format("cannot spill {}, which keeps its data: {}", buffer.name(), error.what())};
    }
    return false;
  }

  /// A further row for an OOM's report, or nothing.
  const std::string& trouble() const { return trouble_; }

 private:
  void note(const BufferState& buffer, const Error& error) {
    const std::string_view message = error.what();
    trouble_ = fmt::format("\n  spilling     failed for {}, which keeps its data: {}", buffer.name(),
                           message.substr(0, message.find('\n')));
  }

  MemoryKind kind_;
  SpillCause cause_;
  std::size_t host_refused_ = std::numeric_limits<std::size_t>::max();
  std::string trouble_;
};

}  // namespace

ResidencyManager::CacheRegistration::CacheRegistration(ResidencyManager& residency, std::function<void()> drop)
    : residency_{residency} {
  const std::scoped_lock lock{residency_.mutex_};
  entry_ = residency_.caches_.insert(residency_.caches_.end(), std::move(drop));
}

ResidencyManager::CacheRegistration::~CacheRegistration() {
  if (residency_.allocator_.forked()) return;
  const std::scoped_lock lock{residency_.mutex_};
  residency_.caches_.erase(entry_);
}

std::byte* ResidencyManager::allocate(std::size_t bytes, const StreamTimeline& timeline,
                                      const AllocationOptions& options, SpillCause cause) {
  void* block = allocator_.allocate(bytes, timeline, options, OnShortage::return_null);
  return block != nullptr || bytes == 0 ? static_cast<std::byte*>(block) : make_room(bytes, timeline, options, cause);
}

[[gnu::noinline]] void* ResidencyManager::allocate_raw(std::size_t bytes, const StreamTimeline& timeline,
                                                       const AllocationOptions& options) {
  const std::scoped_lock lock{mutex_};
  // The previous holder of the lock may have made room.
  return allocate(bytes, timeline, options, SpillCause::raw);
}

std::byte* ResidencyManager::make_room(std::size_t bytes, const StreamTimeline& timeline,
                                       const AllocationOptions& options, SpillCause cause) {
  const auto attempt = [&](OnShortage on_shortage) {
    return static_cast<std::byte*>(allocator_.allocate(bytes, timeline, options, on_shortage));
  };
  const Pool& pool = allocator_.pool(options.kind);
  Evictor evictor{options.kind, cause};

  if (bytes <= pool.stats().limit) {
    if (options.kind == MemoryKind::device && !caches_.empty()) {
      for (const auto& drop : caches_) drop();
      if (std::byte* block = attempt(OnShortage::return_null)) return block;
    }

    // A retry is expensive, so keep evicting until enough has been freed for one to succeed.
    const PoolStats stats = pool.stats();
    const std::size_t wanted = stats.bytes.requested + bytes;
    std::size_t freed = 0;
    LruList::Walk walk{lru(options.kind == MemoryKind::device ? Side::device : Side::host)};
    while (const std::shared_ptr<BufferState> buffer = walk.next()) {
      if (!evictor.evict(*buffer)) continue;
      freed += buffer->bytes();
      if (wanted > stats.limit + freed) continue;
      if (std::byte* block = attempt(OnShortage::return_null)) return block;
    }
  }

  try {
    return attempt(OnShortage::throw_error);
  } catch (const OutOfMemory& error) {
    const std::string explanation = error.what() + evictor.trouble();
    // This cannot deadlock: the recorder waits neither for the residency lock nor for a buffer's lock.
    pool.report_refusal(bytes, timeline, options, explanation);
    throw OutOfMemory{explanation};
  }
}

}  // namespace tidemark::detail
