#include "buffers/residency_manager.hpp"

#include <limits>
#include <set>
#include <string>
#include <string_view>
#include <utility>

#include <fmt/format.h>

#include "tidemark/error.hpp"
#include "tidemark/units.hpp"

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

/// Keeps other threads from growing into the room that a wake makes. A request that this refuses waits for the
/// residency lock, and so tries again after the wake.
class PromisedRoom {
 public:
  PromisedRoom(Pool& pool, std::size_t bytes) : pool_{pool} { LockedPool{pool_}.promise(bytes); }
  PromisedRoom(const PromisedRoom&) = delete;
  PromisedRoom& operator=(const PromisedRoom&) = delete;
  ~PromisedRoom() { LockedPool{pool_}.promise(0); }

 private:
  Pool& pool_;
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
  return block != nullptr || bytes == 0 ? static_cast<std::byte*>(block)
                                        : allocate_after_shortage(bytes, timeline, options, cause);
}

[[gnu::noinline]] void* ResidencyManager::allocate_raw(std::size_t bytes, const StreamTimeline& timeline,
                                                       const AllocationOptions& options) {
  const std::scoped_lock lock{mutex_};
  // The previous holder of the lock may have made room.
  return allocate(bytes, timeline, options, SpillCause::raw);
}

std::byte* ResidencyManager::allocate_after_shortage(std::size_t bytes, const StreamTimeline& timeline,
                                                     const AllocationOptions& options, SpillCause cause) {
  void* block = nullptr;
  const auto fits = [&] {
    block = allocator_.allocate(bytes, timeline, options, OnShortage::return_null);
    return block != nullptr;
  };
  if (options.kind == MemoryKind::pinned && overflow_.is_allowed()) {
    overflow_.share_host_limit();  // host pages may have gone since the pool last heard
    if (fits()) return static_cast<std::byte*>(block);
  }
  std::string trouble;
  const bool is_for_device = options.kind == MemoryKind::device;
  if (!evict_until(options.kind, bytes, cause, fits, trouble)) {
    sleep_.release_freed();
    if (is_for_device) block = overflow_.allocate(bytes, timeline, options);
  }
  if (block == nullptr && is_for_device && allocator_.timelines().any_graph()) {
    // A graph that the program has destroyed keeps its buffers in place until its last launch is done.
    allocator_.graphs().poll_patiently(true);
    evict_until(options.kind, bytes, cause, fits, trouble);
  }
  try {
    if (block == nullptr) block = allocator_.allocate(bytes, timeline, options, OnShortage::throw_error);
    return static_cast<std::byte*>(block);
  } catch (const OutOfMemory& error) {
    const std::string explanation = error.what() + trouble + (is_for_device ? overflow_.explain(bytes) : "");
    // This cannot deadlock: the recorder waits neither for the residency lock nor for a buffer's lock.
    allocator_.pool(options.kind).report_refusal(bytes, timeline, options, explanation);
    throw OutOfMemory{explanation};
  }
}

/// Drops caches and evicts buffers until there is room for `bytes`, which `fits` finds out. False if there never is.
bool ResidencyManager::evict_until(MemoryKind kind, std::size_t bytes, SpillCause cause,
                                   const std::function<bool()>& fits, std::string& trouble) {
  const Pool& pool = allocator_.pool(kind);
  if (const PoolStats stats = pool.stats(); bytes > stats.limit + stats.residency.overflow_limit) return false;
  if (kind == MemoryKind::device && !caches_.empty()) {
    for (const auto& drop : caches_) drop();
    if (fits()) return true;
  }

  // A retry is expensive, so keep evicting until enough has been freed for one to succeed.
  const PoolStats stats = pool.stats();
  const std::size_t wanted = stats.bytes.requested + bytes;
  std::size_t room = stats.limit + stats.bytes.reserved - stats.resident();
  Evictor evictor{kind, cause};
  LruList::Walk walk{lru(kind == MemoryKind::device ? Side::device : Side::host)};
  while (const std::shared_ptr<BufferState> buffer = walk.next()) {
    if (!evictor.evict(*buffer)) continue;
    room += buffer->bytes();
    if (wanted <= room && fits()) return true;
  }
  trouble = evictor.trouble();
  return false;
}

/// Makes room for `bytes` that the pool does not allocate itself.
bool ResidencyManager::clear_device(std::size_t bytes, std::string& trouble, PartialRoom partial) {
  allocator_.graphs().poll_patiently(false);
  const auto fits = [&] { return relocation_.pool.trim_for(bytes); };
  if (fits() || evict_until(MemoryKind::device, bytes, SpillCause::raw, fits, trouble)) return true;
  sleep_.release_freed();
  overflow_.make_room(bytes, partial);
  return fits();
}

std::string ResidencyManager::explain_shortage(std::size_t bytes, const std::string& trouble) {
  const std::string usage = explain_usage(LockedPool{relocation_.pool}.state());
  return usage + trouble + overflow_.explain(bytes);
}

std::size_t ResidencyManager::trim() {
  sleep_.release_freed();
  const std::size_t bytes = allocator_.trim();
  overflow_.release_spare_pages();
  return bytes;
}

bool ResidencyManager::make_room(std::size_t bytes) {
  const std::scoped_lock lock{mutex_};
  std::string trouble;
  return clear_device(bytes, trouble);
}

/// Returns whether the pool is within it.
bool ResidencyManager::apply_limit(std::size_t bytes, std::string& trouble) {
  const bool rises = bytes >= relocation_.pool.stats().limit;
  relocation_.pool.set_limit(bytes);
  if (rises) overflow_.bring_back();
  return rises || clear_device(0, trouble);
}

void ResidencyManager::set_limit(std::size_t bytes) {
  const std::scoped_lock lock{mutex_};
  const std::size_t before = relocation_.pool.stats().limit;
  try {
    std::string trouble;
    if (apply_limit(bytes, trouble)) return;
    const char* const why = allocator_.timelines().capturing() ? "nothing is given back during a graph capture"
                                                               : "too much of the memory is in use";
    throw OutOfMemory{fmt::format("the limit on {} stays {}, and cannot fall to {}: {}{}",
                                  allocator_.device().info().name, format_size(before), format_size(bytes), why,
                                  explain_shortage(0, trouble))};
  } catch (...) {
    relocation_.pool.set_limit(before);
    throw;
  }
}

void ResidencyManager::force_limit(std::size_t bytes) {
  const std::scoped_lock lock{mutex_};
  std::string trouble;
  apply_limit(bytes, trouble);
}

/// A buffer is spilled and not put to sleep, since it then comes back by itself when it is used.
std::size_t ResidencyManager::sleep(const SleepOptions& options) {
  const std::scoped_lock lock{mutex_};
  sleep_.check(options);
  sleep_.release_freed();
  for (const auto& drop : caches_) drop();
  std::set<const void*> kept;
  Evictor evictor{MemoryKind::device, SpillCause::raw};
  LruList::Walk walk{lru(Side::device)};
  while (const std::shared_ptr<BufferState> buffer = walk.next()) {
    const void* const address = buffer->info().device.address;
    if (sleep_.keeps(options, address) || !evictor.evict(*buffer)) kept.insert(address);
  }
  return sleep_.sleep(options, kept);
}

std::size_t ResidencyManager::wake(const std::vector<std::string>& names) {
  const std::scoped_lock lock{mutex_};
  const std::size_t bytes = sleep_.bytes_to_wake(names);
  const PromisedRoom promised{relocation_.pool, bytes};
  std::string trouble;
  if (bytes != 0) clear_device(bytes, trouble, PartialRoom::useful);
  try {
    return sleep_.wake(names);
  } catch (const OutOfMemory& error) {
    overflow_.release_spare_pages();
    const std::string explanation = fmt::format(
        "out of memory on {}: cannot wake {}, which sleeps on. The limit is {}, and the driver has {} free{}{}",
        allocator_.device().info().name, format_size(bytes), format_size(relocation_.pool.stats().limit),
        format_size(allocator_.device().free_bytes()), report_row("cause", error.what()),
        explain_shortage(bytes, trouble));
    LockedPool{relocation_.pool}.count_oom();
    relocation_.pool.report_refusal(bytes, allocator_.timelines().context(), {.label = "wake", .where = {}},
                                    explanation);
    throw OutOfMemory{explanation};
  }
}

}  // namespace tidemark::detail
