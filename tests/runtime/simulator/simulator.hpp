#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "tidemark/device.hpp"
#include "tidemark/units.hpp"

#include "device/gate/work_gate.hpp"
#include "runtime/simulator/handles.hpp"
#include "runtime/simulator/machine.hpp"
#include "runtime/simulator/memory.hpp"
#include "runtime/simulator/scheduler.hpp"
#include "runtime/simulator/shadow.hpp"
#include "runtime/simulator/violations.hpp"

namespace tidemark::test {

enum class GraphId : std::size_t {};
enum class Failure { error, out_of_memory, fault };

/// A device that proves ordering. It is deterministic, has no threads, and may be called from any.
///
/// Queued work runs only when `advance`, `drain`, `synchronize` or `free` forces it. That work has run orders nothing,
/// though: on a GPU it might not have. Only a stream's own order counts, and waits, and what the host has learnt from
/// `synchronize`, `free`, or a true answer to `is_idle` or `is_done`.
///
/// A misuse does not throw. It adds a sentence to `violations`:
/// - two accesses to the same physical bytes, at least one a write, that nothing orders
/// - an access to unmapped memory (but a copy may use the program's own, which is not watched)
/// - an access to a peer's device memory, except as the source of `copy_from_peer` or after `open_pages_to`
/// - an access to a divided allocation, outside the blocks that are shown in it
/// - freeing an allocation that a peer may still be using
/// - unmapping or destroying a page whose accesses the host does not know to be finished
/// - mapping over a mapped address, or releasing a page or range that is mapped (one page may be at two addresses)
/// - any use of a stream, event, page, range or allocation that does not exist
/// - `is_idle`, `synchronize`, `record`, `wait`, `enqueue`, `destroy_stream` or a call with a peer on a capturing
/// stream
/// - `record_all` or `free` during any capture, and `stream_id` on a capturing stream
/// - launching a graph that was destroyed
/// - holding work on a device that has never had an observer
class Simulator final : public Device {
 public:
  struct Options {
    std::size_t capacity = 1_GiB;
    std::size_t page_size = 2_MiB;  ///< a power of two, 4 KiB or more
    bool virtual_memory = true;
  };

  Simulator() : Simulator{Options{}} {}
  explicit Simulator(Options options) : Simulator{options, std::make_shared<Machine>()} {}

  /// Another device, whose accesses are checked against this one's and whose violations join the same list. Its calls,
  /// failures and leaks are its own. Stream ids in violations start at a billion times the device's ordinal.
  std::shared_ptr<Simulator> make_peer(Options options);

  /// Queues a kernel. No byte is touched, so any size is cheap.
  void launch(StreamHandle stream, const void* start, std::size_t bytes, Access access = Access::write);
  /// Says that the CPU touches the bytes now.
  void host_access(const void* start, std::size_t bytes, Access access = Access::write);

  /// Runs the stream's next steps: each kernel, copy, fill, function, wait and event record is one. A wait first runs
  /// what it waits for.
  void advance(StreamHandle stream, std::size_t steps = 1);
  /// Runs all of this device's work, on destroyed streams too.
  void drain();

  /// Until the capture ends, the stream's kernels, copies and fills are kept by address and not queued.
  void begin_capture(StreamHandle stream);
  /// Makes a further stream take part in `origin`'s capture, until that ends. Its work is launched in order with the
  /// rest.
  void join_capture(StreamHandle stream, StreamHandle origin);
  GraphId end_capture(StreamHandle stream);
  void launch_graph(GraphId graph, StreamHandle stream);
  /// A GraphWatch hears of it once the graph's launches have run.
  void destroy_graph(GraphId graph);
  /// What `in_other_context` answers.
  void set_other_context(bool current) { other_context_ = current; }

  /// What `elapsed` answers for any two events. Until this is called, simulated work takes no time.
  void set_elapsed(std::chrono::nanoseconds time) { elapsed_ = time; }

  /// Makes the `n`th call from now throw, once, where 1 is the next. Only Device's calls that may throw are counted.
  /// A fault is a kernel's: it fails all later calls too, and nothing is running any more, so no release is too early.
  void fail_call(std::size_t n, Failure failure = Failure::error);
  /// Whether the latest `fail_call` has had its effect.
  bool failure_fired() const;
  /// From now on another process holds this much of the capacity.
  void occupy(std::size_t bytes);
  /// From now on the host has room for only this much of host pages.
  void limit_host_pages(std::size_t bytes);
  /// While true, unfinished work outlasts every timeout, as does a kernel that waits for a later one.
  void set_stalled(bool stalled) { stalled_ = stalled; }
  /// Gives the page at the address to a network card, until it is unmapped.
  void export_page(const void* address);
  /// `intruder` stands for another thread. It runs before each of this thread's calls that may throw, unless work is
  /// held.
  void set_intruder(std::function<void()> intruder) {
    intruder_ = std::move(intruder);
    intruded_thread_ = std::this_thread::get_id();
  }
  /// Whether a mapped address has a host page.
  bool is_on_host(const void* address) const;

  /// Calls of Device's functions, except `info` and the untimed queries.
  std::size_t calls() const;
  /// Those that had to force unfinished work.
  std::size_t host_waits() const;
  /// Calls of `wait` for work that had not run.
  std::size_t stream_waits() const;
  Memory::PageCounts page_counts() const;
  /// The most of the capacity that has been taken at once, if only between two calls.
  std::size_t peak_bytes() const;
  std::vector<std::string> violations() const;
  /// The same, and forgets them.
  std::vector<std::string> take_violations();
  /// The pages, mappings, ranges, allocations, events and streams that are still held, a sentence for each sort.
  std::vector<std::string> leaks() const;

  const DeviceInfo& info() const noexcept override { return info_; }
  std::size_t free_bytes() override;
  void enter() override;
  void leave() noexcept override;
  bool in_other_context() override { return other_context_; }

  std::byte* reserve_range(std::size_t bytes) override;
  void release_range(std::byte* start, std::size_t bytes) noexcept override;
  Page create_page(std::size_t bytes) override;
  Page create_host_page(std::size_t bytes) override;
  void destroy_page(Page page) noexcept override;
  void map(std::byte* start, std::span<const Page> pages) override;
  void unmap(std::byte* start, std::size_t bytes) override;
  bool is_exported(const void* start, std::size_t bytes) override;

  void add_observer(WorkObserver& observer) override;
  void remove_observer(WorkObserver& observer) noexcept override { gate_.remove(observer); }
  bool hold_work(std::chrono::nanoseconds timeout) override;
  void release_work() noexcept override;

  std::byte* allocate(MemoryKind kind, std::size_t bytes) override;
  void free(MemoryKind kind, std::byte* start) noexcept override;
  std::optional<PointerInfo> locate(const void* address) override;

  DivisionHandle divide(const void* start, std::size_t bytes) noexcept override;
  void show_block(DivisionHandle division, const void* start, std::size_t bytes) noexcept override;
  void hide_block(const void* start) noexcept override;

  /// Takes the handle of the stream destroyed last, as CUDA does.
  StreamHandle create_stream() override;
  void destroy_stream(StreamHandle stream) noexcept override;
  bool is_capturing(StreamHandle stream) override;
  CaptureId capture_of(StreamHandle stream) override;
  std::unique_ptr<GraphWatch> watch_graph(StreamHandle stream) override;
  std::uint64_t stream_id(StreamHandle stream) override;
  /// Event records do not make a stream busy.
  bool is_idle(StreamHandle stream) override;
  void synchronize(StreamHandle stream) override;

  void copy(void* to, const void* from, std::size_t bytes, StreamHandle stream) override;
  void fill(void* to, std::byte value, std::size_t bytes, StreamHandle stream) override;
  /// The function runs on the thread that forces it.
  void enqueue(std::function<void()> work, StreamHandle stream) override;

  EventHandle create_event() override;
  EventHandle create_timing_event() override { return create_event(); }
  void destroy_event(EventHandle event) noexcept override;
  /// The event is not done until the stream advances, even if the stream was idle.
  void record(EventHandle event, StreamHandle stream) override;
  bool record_all(EventHandle event) override;
  bool is_done(EventHandle event) override;
  void wait(StreamHandle stream, EventHandle event) override;
  void synchronize(EventHandle event) override;
  bool synchronize_within(EventHandle event, std::chrono::nanoseconds timeout) override;
  std::chrono::duration<double> elapsed(EventHandle /*from*/, EventHandle /*to*/) override { return elapsed_.load(); }

  bool is_peer(const Device& other) const noexcept override;
  void wait_for_peer(StreamHandle stream, Device& peer, EventHandle event) override;
  void copy_from_peer(void* to, Device& peer, const void* from, std::size_t bytes, StreamHandle stream) override;
  void open_pages_to(Device& peer) override;

 private:
  /// A kernel, copy or fill. It holds addresses, so a graph meets whatever is mapped there when it is launched.
  struct Operation {
    std::vector<Touch> touches;
    std::function<void()> effect;
  };
  struct Graph {
    std::vector<Operation> operations;
    bool capturing = true;
    bool destroyed = false;
    std::vector<Clock> launches;
  };
  class Watch;
  using Pass = detail::WorkGate::Pass;
  using Lock = std::unique_lock<std::mutex>;

  Simulator(Options options, std::shared_ptr<Machine> machine);

  Graph& graph_of(GraphId graph) { return graphs_.at(static_cast<std::size_t>(graph)); }
  Simulator& as_peer(Device& other) const;
  Lock begin_call(const char* call);
  Lock begin_release() noexcept;
  StreamId outside_capture(StreamHandle stream, const char* call);
  void forbid_during_capture(const char* call);
  void submit(Operation operation, StreamId stream);
  void check(const Touch& touch, std::optional<StepId> step);
  Clock all_steps() const { return scheduler_.steps_of(handles_.first_id(), handles_.end_id()); }
  bool query(const Clock& clock);
  void wait_on_host(const Clock& clock);

  std::shared_ptr<Machine> machine_;
  std::mutex& mutex_ = machine_->mutex;
  Violations& violations_ = machine_->violations;
  Scheduler& scheduler_ = machine_->scheduler;
  std::size_t ordinal_ = machine_->memories.size();

  DeviceInfo info_;
  Handles handles_{ordinal_, violations_};
  Memory& memory_ = machine_->memories.emplace_back(info_, scheduler_, violations_);
  std::map<StreamId, GraphId> captures_;
  std::deque<Graph> graphs_;
  std::atomic<bool> other_context_{false};
  std::atomic<std::chrono::nanoseconds> elapsed_{};
  std::set<const Memory*> opened_by_peers_;
  std::set<const void*, std::less<>> exported_;
  detail::WorkGate gate_;
  bool was_observed_ = false;
  std::atomic<bool> is_held_{false};
  std::atomic<bool> stalled_{false};
  std::function<void()> intruder_;
  std::atomic<std::thread::id> intruded_thread_;

  std::size_t calls_ = 0;
  std::size_t host_waits_ = 0;
  std::size_t stream_waits_ = 0;
  std::size_t calls_to_failure_ = 0;  ///< 0 if none is due
  Failure failure_ = Failure::error;
  bool failure_fired_ = false;
};

}  // namespace tidemark::test
