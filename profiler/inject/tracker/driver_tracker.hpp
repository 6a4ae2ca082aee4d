#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "inject/tracker/call_origin.hpp"
#include "inject/tracker/copy_counters.hpp"
#include "inject/tracker/deferred_calls.hpp"
#include "inject/tracker/driver_call.hpp"
#include "inject/tracker/driver_heap.hpp"
#include "inject/tracker/free_list_resource.hpp"
#include "inject/tracker/gauges.hpp"
#include "inject/tracker/memory_refs.hpp"
#include "inject/tracker/pageable_copies.hpp"
#include "inject/tracker/pool.hpp"

namespace tidemark::inject {

/// Tracks the memory that a program gets from the CUDA driver, and turns the driver's calls into events and metrics.
/// Messages and metrics call it "the ledger". It makes no CUDA call. Thread-safe.
///
/// Stream-ordered allocations and frees, and most copies, are deferred. Whatever else reads or changes the accounts
/// enters those first.
class DriverTracker {
 public:
  explicit DriverTracker(std::unique_ptr<Gauges> gauges) : gauges_{std::move(gauges)} {}
  DriverTracker(const DriverTracker&) = delete;
  DriverTracker& operator=(const DriverTracker&) = delete;
  ~DriverTracker();

  /// The ticket for a call that is about to begin; see Caller::ticket.
  std::uint64_t ticket() const noexcept { return tickets_.load(); }

  /// Records a call that has succeeded. A PoolDestruction is the exception: it is recorded before the call, as the pool
  /// must not be queried afterwards.
  void record(const DriverCall& call, const Caller& caller);
  /// Records that the call `name` ran out of memory, and waits until that is in the recording.
  void report_oom(const DriverCall& call, const Caller& caller, std::string_view name);

  /// Whether the driver has been seen to allocate the address, and not for a framework's cache.
  bool counts(Address address);

  void context_created(Handle context, int ordinal);
  /// Frees the context's memory. If the program then exits, the recording keeps those blocks, since the program never
  /// freed them.
  void context_destroyed(Handle context);

  /// Call it when the process is exiting and the driver is about to shut down. The gauges are no longer read, and
  /// memory left in a context stays counted, since the program never freed it. Pageable copies that
  /// have not turned out to be a loop's are reported now.
  void close();
  /// Call it when driver calls will be missed from now on. One message says so. The metrics do too, and omit what is
  /// currently allocated. It takes no lock of the tracker's, so it may be called from anywhere.
  void stop() noexcept;
  bool has_stopped() const noexcept { return has_stopped_.load(std::memory_order_relaxed); }

 private:
  /// The state of one GPU.
  struct Device {
    Device(int ordinal, DeferredCalls& calls);

    Label name;
    Gauges::Device reading;
    std::set<Handle> contexts;
    std::map<MemoryKind, DriverHeap> heaps;
    std::optional<GraphMemory> graphs;
    CopyCounters copy_counters;
    PageableCopies pageable_copies;
    std::optional<MemorySource> source;
  };

  // In driver_tracker.cpp. Each `apply` unwinds the stack first, and then takes the lock.
  void apply(std::monostate /*nothing*/, const Caller& /*caller*/) {}
  void apply(const Allocation& call, const Caller& caller);
  void apply(const Release& call, const Caller& caller);
  void apply(const ArrayCreation& call, const Caller& caller);
  void apply(const ArrayDestruction& call, const Caller& caller);
  void apply(const HandleCreation& call, const Caller& caller);
  void apply(const HandleRetention& call, const Caller& caller);
  void apply(const HandleRelease& call, const Caller& caller);
  void apply(const Mapping& call, const Caller& caller);
  void apply(const Unmapping& call, const Caller& caller);
  /// Whether an allocation that is made now, on this thread, is for a framework's cache that has a heap of its own.
  static bool is_for_cache(MemoryKind kind, const events::Origin& origin);
  // These need the lock.
  void replay(const DeferredCalls::Note& note);
  Device& device(int ordinal);
  DriverHeap& heap(Place place);
  void for_each_heap(void (*visit)(DriverHeap&));
  Label stream_name(Handle stream);
  MemoryRef track(Place place, const events::Block& block, const Caller& caller, bool for_cache = false);

  // In driver_tracker_copies.cpp. The last two need the lock.
  void apply(const Copies& call, const Caller& caller);
  bool may_be_pageable(const CopyEnd& end);
  /// A deferred copy has no caller, through which the host's memory could be read.
  void enter(const CopyNote& note, const Caller& caller = {});
  CopyFacts facts_of(const CopyNote& note, bool is_upload, const Caller& caller) const;

  // In driver_tracker_pools.cpp. The last four need the lock.
  void apply(const PoolAllocation& call, const Caller& caller);
  void apply(const QueuedRelease& call, const Caller& caller);
  void apply(const GraphAllocation& call, const Caller& caller);
  void apply(const PoolCreation& call, const Caller& caller);
  void apply(const PoolLookup& call, const Caller& caller);
  void apply(const PoolChoice& call, const Caller& caller);
  void apply(const PoolDestruction& call, const Caller& caller);
  void enter(const AllocationNote& note);
  void enter(const ReleaseNote& note);
  const std::shared_ptr<Pool>& default_pool(Place place);
  const std::shared_ptr<Pool>& pool_of(Handle handle, Place place);

  // In driver_tracker_reports.cpp.
  MemoryReport report(int ordinal);
  void read_gauges(int ordinal);
  std::string explain(Place place, std::size_t bytes, const events::Origin& origin, std::string_view name);

  /// Held while the driver is queried. The lock of `calls_` never is, because a query may itself be recorded. This
  /// lock is taken first.
  std::mutex gauges_mutex_;
  std::unique_ptr<Gauges> gauges_;

  std::atomic<std::uint64_t> tickets_ = 0;
  std::atomic<bool> has_stopped_ = false;
  DeferredCalls calls_{[this](const DeferredCalls::Note& note) { replay(note); }};
  bool closed_ = false;
  std::chrono::steady_clock::time_point last_context_destroyed_;
  FreeListResource nodes_;
  std::map<int, Device> devices_;
  std::map<Handle, Label> streams_;
  std::map<Handle, std::shared_ptr<Pool>> pools_;
  std::map<Place, std::shared_ptr<Pool>> default_pools_;
  std::map<Place, std::shared_ptr<Pool>> chosen_pools_;
  AddressMap addresses_{nodes_};
  HandleMap arrays_;
  HandleMap physical_;
  std::uint64_t uploaded_bytes_ = 0;
};

}  // namespace tidemark::inject
