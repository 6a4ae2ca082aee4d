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

#include "inject/books/book.hpp"
#include "inject/books/driver_call.hpp"
#include "inject/books/gauges.hpp"
#include "inject/books/holdings.hpp"
#include "inject/books/pool.hpp"
#include "inject/books/recycler.hpp"
#include "inject/books/traffic.hpp"

namespace tidemark::ledger {

/// Turns the driver's calls into events and metrics. It knows nothing of CUPTI, and calls no CUDA. Thread-safe.
class DriverLedger {
 public:
  explicit DriverLedger(std::unique_ptr<Gauges> gauges) : gauges_{std::move(gauges)} {}
  DriverLedger(const DriverLedger&) = delete;
  DriverLedger& operator=(const DriverLedger&) = delete;
  ~DriverLedger();

  /// For a call that is about to begin; see Caller.
  std::uint64_t ticket() const noexcept { return tickets_.load(); }

  /// A call has succeeded. A PoolDestruction is told before it is made instead, as the pool must not be read after.
  void record(const DriverCall& call, const Caller& caller);
  /// The call of that name has found no room. It waits until that is in the recording.
  void refuse(const DriverCall& call, const Caller& caller, std::string_view name);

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
    std::map<MemoryKind, Book> books;
    std::optional<GraphMemory> graphs;
    Traffic traffic;
    std::optional<MemorySource> source;
  };

  // In ledger.cpp. Each `take` locks for itself, once it has had the stack walked.
  void take(std::monostate /*nothing*/, const Caller& /*caller*/) {}
  void take(const Allocation& call, const Caller& caller);
  void take(const Release& call, const Caller& caller);
  void take(const ArrayCreation& call, const Caller& caller);
  void take(const ArrayDestruction& call, const Caller& caller);
  void take(const HandleCreation& call, const Caller& caller);
  void take(const HandleRetention& call, const Caller& caller);
  void take(const HandleRelease& call, const Caller& caller);
  void take(const Mapping& call, const Caller& caller);
  void take(const Unmapping& call, const Caller& caller);
  void take(const Copies& call, const Caller& caller);
  static events::Origin origin_of(const Caller& caller);
  // These need the lock.
  Device& device(int ordinal);
  Book& book(Place place);
  void for_each_book(void (*visit)(Book&));
  Label stream_name(Handle stream);
  Claim claim(Place place, const events::Block& block, const Caller& caller);

  // In ledger_pools.cpp. The last two need the lock.
  void take(const PoolAllocation& call, const Caller& caller);
  void take(const GraphAllocation& call, const Caller& caller);
  void take(const PoolCreation& call, const Caller& caller);
  void take(const PoolLookup& call, const Caller& caller);
  void take(const PoolChoice& call, const Caller& caller);
  void take(const PoolDestruction& call, const Caller& caller);
  const std::shared_ptr<Pool>& default_pool(Place place);
  const std::shared_ptr<Pool>& pool_of(Handle handle, Place place);

  // In ledger_reports.cpp.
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
  Recycler nodes_;
  std::map<int, Device> devices_;
  std::map<Handle, Label> streams_;
  std::map<Handle, std::shared_ptr<Pool>> pools_;
  std::map<Place, std::shared_ptr<Pool>> default_pools_;
  std::map<Place, std::shared_ptr<Pool>> chosen_pools_;
  Addresses addresses_{nodes_};
  Handles arrays_;
  Handles physical_;
};

}  // namespace tidemark::ledger
