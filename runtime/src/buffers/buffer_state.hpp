#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <source_location>
#include <string>
#include <string_view>
#include <vector>

#include "tidemark/buffer.hpp"
#include "tidemark/events/buffer_reporter.hpp"
#include "tidemark/fork.hpp"

#include "buffers/arena_source.hpp"
#include "buffers/buffer_counters.hpp"
#include "buffers/buffer_registry.hpp"
#include "buffers/coherence.hpp"
#include "buffers/graph_uses.hpp"
#include "buffers/lru_list.hpp"
#include "buffers/mirror.hpp"
#include "buffers/open_access.hpp"

namespace tidemark::detail {

struct StreamState;
class TransferStream;

/// The state of one buffer, shared by all of its views. A buffer has two *sides*, a copy on the host and a copy on the
/// device. Each side is allocated at its first use (Mirror), and Coherence tracks which sides are current. All of a
/// buffer's memory and sync points belong to one runtime at a time.
///
/// An access that needs no allocation and no copy takes only the buffer's own lock. Anything else takes a
/// MigrationLock: the runtime's residency lock first, and then the buffer's. Only the holder of the residency lock may
/// lock several buffers, so an allocation for one buffer can spill another without deadlock.
class BufferState : public std::enable_shared_from_this<BufferState> {
 public:
  struct Request {
    const StreamState* stream;  ///< null for the host
    Intent intent;
    bool whole = true;
    std::source_location where;
    bool updates = false;  ///< whether it is a write that needs earlier contents, as a read does

    Intent need() const { return updates ? Intent::read : intent; }
  };
  struct Opened {
    std::byte* data;
    std::uint64_t ticket;
  };

  /// Throws InvalidInput for a size or an option that cannot work.
  static std::shared_ptr<BufferState> create(std::shared_ptr<Core> core, ElementType type, std::size_t size,
                                             const BufferOptions& options);
  BufferState(const BufferState&) = delete;
  BufferState& operator=(const BufferState&) = delete;
  ~BufferState();

  std::uint64_t id() const { return id_; }
  ElementType type() const { return type_; }
  std::size_t size() const { return size_; }
  std::size_t bytes() const { return bytes_; }
  Label label() const { return label_; }
  std::source_location where() const { return where_; }
  /// For messages: `buffer "weights"`, or `buffer 17`.
  std::string name() const;
  std::shared_ptr<Core> core();
  BufferInfo info();
  /// Reports the buffer's state and last uses for a snapshot. Returns false, having reported nothing, if the buffer is
  /// locked.
  bool try_report();

  /// Whether this buffer can serve in place of a new one for `stream`: it is writable, its memory comes from the
  /// same place, and no graph has captured it but the one that `stream` has made it for.
  bool is_reusable_on(const StreamState& stream);

  /// Validates an access on a stream without opening it. It waits, and throws InvalidInput, exactly where `open` would.
  void check(const Request& request);
  Opened open(const Request& request);
  /// As `open` for an overwrite of a buffer that has just been made, by a caller that knows whether it is captured.
  Opened open_first(const StreamState& stream, bool is_captured);
  /// The fast path of `open`, for a stream. It succeeds only if the access needs no wait and no copy, and makes no side
  /// stale; otherwise the ticket is 0. The caller must have checked that the stream is not capturing.
  Opened open_if_in_order(const Request& request);
  std::uint64_t pin();
  /// Ends the access or pin that returned `ticket`.
  void close(std::uint64_t ticket) noexcept;

  void prefetch(const StreamState* stream);
  void relocate(const StreamState* stream);
  void freeze(const StreamState& stream);

  // The rest needs the residency lock. The lock's holder may query a buffer on which it holds a MigrationLock, but must
  // not expire that buffer.

  /// Frees the device side if the buffer is idle, and returns whether it did. If the device has the only copy, the
  /// contents are downloaded first, which needs an existing host side or `may_allocate`. If this throws, nothing is
  /// lost.
  bool spill(SpillCause cause, bool may_allocate);
  /// Frees the host side if it is idle, is memory of that `kind`, and is not the only copy. Returns whether it did.
  bool drop_host_copy(MemoryKind kind);
  bool is_migration_locked() const { return migration_locked_; }
  bool has_open_access();
  /// Invalidates a buffer whose ArenaSource is taking its memory back. Every later use throws InvalidInput, with the
  /// buffer's name followed by the `why` of the first call.
  void expire(std::string why);
  /// The queued work that may still use a side. The answer is final once the buffer has expired and has no open access.
  std::vector<SyncPoint> unfinished(Side side);

  /// The UseClock tick of the last use, by which LruList orders evictions.
  std::uint64_t last_used() const { return last_used_.load(std::memory_order_relaxed); }

 private:
  using Lock = std::unique_lock<SpinLock>;
  class MigrationLock;

  /// The changeable part of what a recording shows of a buffer. An event is reported when it differs from the last.
  struct ReportedState {
    const Core* core = nullptr;
    BufferStatus status{};
    events::Buffer::Side on_host;
    events::Buffer::Side on_device;

    bool operator==(const ReportedState&) const = default;
  };

  struct Use {
    Label stream;  ///< none for the host
    std::source_location where;
    ScopePath scope{};
    Provenance provenance{};
    bool writes = false;
    bool happened = false;
  };

  BufferState(std::shared_ptr<Core> core, ElementType type, std::size_t size, const BufferOptions& options);

  Lock lock();
  Lock lock_usable();
  Timelines& timelines() const;
  Mirror& mirror(Side side) { return mirrors_[static_cast<std::size_t>(side)]; }
  Side side_for(const StreamState* stream) const {
    return only_side_.value_or(stream != nullptr ? Side::device : Side::host);
  }
  MemoryKind kind_of(Side side) const;
  bool is_on_other_runtime(const StreamState* stream) const;
  void publish_status();

  // In buffer_access.cpp.
  Opened open_after_others(const Request& request);
  bool is_ready(const Request& request);
  void check_allowed(const Request& request) const;
  void wait_for_conflicts(Lock& held, const OpenAccess& wanted);
  Opened begin(Lock& held, const Request& request, OpenAccess& access);
  Opened begin_after(Lock& held, const Fences& fences, const Request& request, const OpenAccess& access);
  void await_on_host(Lock& held, const Fences& fences, std::uint64_t ticket);
  void commit(const OpenAccess& access, const Request& request);
  std::uint64_t touch();
  void record_use(const OpenAccess& access);
  void record_bounce(Side to, std::source_location where);
  void make_current(const StreamState* stream, Reason reason);

  // In buffer_capture.cpp.
  void check_capturable(const Request& request) const;
  [[gnu::noinline]] Opened open_captured(const Request& request);
  void prepare_for_graph(const Request& request, CaptureId capture);
  Fences fences_before_capture(const OpenAccess& access, const StreamTimeline& stream, CaptureId capture);
  void forget_finished_graphs();
  /// False if a graph may still use the device side. Otherwise it waits for the last launches.
  bool leave_graphs();
  /// These two come before and after an access that is not captured. They may release the lock for a while.
  void follow_launches(Lock& held, const Request& request);
  [[gnu::noinline]] void return_to_graphs(Lock& held, const OpenAccess& closed) noexcept;
  void upload_for_graphs(Lock& held);

  // In buffer_transfer.cpp.
  void prepare(const Request& request, Reason reason);
  Mirror new_mirror(Core& core, Side side, const StreamTimeline& timeline) const;
  /// `user` is the stream that wants the side, or null for the host. `timeline` is where its first use will be queued.
  void allocate(Side side, const StreamTimeline& timeline, const StreamTimeline* user);
  /// Returns a transfer stream that is ordered after `sources` and may write the side. Allocates the side if necessary.
  const TransferStream& stream_to_write(Side side, std::vector<SyncPoint> sources, const StreamTimeline* user);
  void install(Side side, const Mirror& fresh);
  void release(Side side) noexcept;
  void clear(Side side, const StreamTimeline* user);
  void fetch(Side to, Reason reason, const StreamTimeline* user = nullptr, std::source_location access_site = {});

  // In buffer_migrate.cpp.
  void require_movable(bool off_the_device);
  void migrate(const Request& request, Reason reason);
  Mirror copy_to_peer(Core& target);
  Mirror copy_through_host(Core& target, Reason reason);

  // In buffer_events.cpp.
  void add_to_registry();
  void remove_from_registry() noexcept;
  ReportedState state_to_report();
  void report_change();
  void report_state();
  void report_use(const Use& use, bool earlier) const;
  /// Reports a copy or a spill. It is attributed to `access_site`, or if that is empty, to the line that created the
  /// buffer.
  void report_activity(const events::Stopwatch& stopwatch, const Core& core, events::Activity::Kind kind,
                       std::string_view reason, std::source_location access_site = {}) const;

  const BirthProcess birth_;
  const std::uint64_t id_;
  const Label label_;
  const std::source_location where_;
  const ScopePath scope_ = current_scope();
  const Provenance provenance_ = current_provenance();
  const ElementType type_;
  const std::size_t size_;
  const std::size_t bytes_;
  const MemoryKind host_memory_;
  std::atomic<std::uint64_t> last_used_{0};
  bool migration_locked_ = false;  // guarded by the residency lock

  SpinLock mutex_;
  std::shared_ptr<Core> core_;
  Coherence coherence_;
  std::array<Mirror, 2> mirrors_;
  std::optional<Side> only_side_;  // if host and device share one copy
  OpenAccessList accesses_;
  bool constant_ = false;
  bool spilled_ = false;
  BufferStatus status_ = BufferStatus::unallocated;  // as counted in the metrics

  GraphUses graphs_;
  CaptureId allocated_by_ = CaptureId::none;  // the capture whose own memory holds the device side
  /// Whether the code that made the buffer and gave it values may be part of what a graph is meant to repeat.
  bool made_in_capture_;

  ArenaSource* arena_source_ = nullptr;
  std::optional<Label> workspace_;
  std::optional<std::string> expired_;

  std::array<int, 16> threads_{};  // the first that have used it, and then zeros
  std::optional<Label> last_writer_;
  std::optional<Side> last_pulled_to_;
  unsigned reversals_ = 0;

  LruList::Entry on_device_;
  LruList::Entry on_both_;
  BufferRegistry::Entry registry_entry_{this};
  ReportedState reported_;
  std::array<Use, 4> last_uses_;  // a read and a write on the host, and on the device
};

}  // namespace tidemark::detail
