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

#include "inject/tracker/copy_counters.hpp"
#include "inject/tracker/driver_call.hpp"
#include "inject/tracker/driver_heap.hpp"
#include "inject/tracker/free_list_resource.hpp"
#include "inject/tracker/gauges.hpp"
#include "inject/tracker/memory_refs.hpp"
#include "inject/tracker/pool.hpp"

namespace tidemark::inject {

/// Turns the driver's calls into events and metrics. It knows nothing of CUPTI, and calls no CUDA. Thread-safe.
class DriverTracker {
 public:
  explicit DriverTracker(std::unique_ptr<Gauges> gauges) : gauges_{std::move(gauges)} {}
  DriverTracker(const DriverTracker&) = delete;
  DriverTracker& operator=(const DriverTracker&) = delete;
  ~DriverTracker();

  /// For a call that is about to begin; see Caller.
  std::uint64_t ticket() const noexcept { return tickets_.load(); }

  /// A call has succeeded. A PoolDestruction is told before it is made instead, as the pool must not be read after.
  void record(const DriverCall& call, const Caller& caller);
  /// The call of that name has found no room. It waits until that is in the recording.
  void report_oom(const DriverCall& call, const Caller& caller, std::string_view name);

  void context_created(Handle context, int ordinal);
  /// Frees what goes with it. If the program then exits, the recording keeps those blocks, which it never freed.
  void context_destroyed(Handle context);

  /// The process is exiting, and the driver about to shut down. From here on the gauges are not read, and what is left
  /// in a context stays in the books, since the program never freed it.
  void close();
  /// Calls will be missed from now on. The metrics say so, and have no figure of what is allocated now. It takes no
  /// lock, so it may be called from anywhere.
  void stop() noexcept { has_stopped_ = true; }

 private:
  /// All that is kept for one GPU.
  struct Device {
    Device(int ordinal, std::mutex& guard);

    Label name;
    Gauges::Device reading;
    std::set<Handle> contexts;
    std::map<MemoryKind, DriverHeap> heaps;
    std::optional<GraphMemory> graphs;
    CopyCounters copy_counters;
    std::optional<MemorySource> source;
  };

  // In driver_tracker.cpp. Each `apply` locks for itself, once it has had the stack walked.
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
  void apply(const Copies& call, const Caller& caller);
  static events::Origin origin_of(const Caller& caller);
  // These need the lock.
  Device& device(int ordinal);
  DriverHeap& heap(Place place);
  void for_each_heap(void (*visit)(DriverHeap&));
  Label stream_name(Handle stream);
  MemoryRef track(Place place, const events::Block& block, const Caller& caller);

  // In driver_tracker_pools.cpp. The last two need the lock.
  void apply(const PoolAllocation& call, const Caller& caller);
  void apply(const GraphAllocation& call, const Caller& caller);
  void apply(const PoolCreation& call, const Caller& caller);
  void apply(const PoolLookup& call, const Caller& caller);
  void apply(const PoolChoice& call, const Caller& caller);
  void apply(const PoolDestruction& call, const Caller& caller);
  const std::shared_ptr<Pool>& default_pool(Place place);
  const std::shared_ptr<Pool>& pool_of(Handle handle, Place place);

  // In driver_tracker_reports.cpp.
  MemoryReport report(int ordinal);
  void read_gauges(int ordinal);
  std::string explain(Place place, std::size_t bytes, const events::Origin& origin, std::string_view name);

  /// Held while the driver is asked, which `mutex_` never is: the question may itself be recorded. It is taken first.
  std::mutex gauges_mutex_;
  std::unique_ptr<Gauges> gauges_;

  std::atomic<std::uint64_t> tickets_ = 0;
  std::atomic<bool> closed_ = false;
  std::atomic<bool> has_stopped_ = false;
  std::mutex mutex_;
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
};

}  // namespace tidemark::inject
