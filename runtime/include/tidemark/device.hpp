#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "tidemark/api.hpp"
#include "tidemark/error.hpp"
#include "tidemark/memory_stats.hpp"

namespace tidemark {

/// On a CUDA device, the value of a cudaStream_t. A destroyed stream's value may be given to the next one.
/// Only a GPU orders the two default streams against each other.
enum class StreamHandle : std::uintptr_t {
  process_default = 0,
  /// The same value names a different stream in every thread.
  per_thread = 2,
};
enum class EventHandle : std::uintptr_t {};
enum class DivisionHandle : std::uintptr_t {};

/// Names one graph capture, which several streams may take part in. No other capture ever has the same.
enum class CaptureId : std::uint64_t {
  none = 0,
  invalidated = std::numeric_limits<std::uint64_t>::max(),  ///< it has failed, and will make no graph
};

/// Follows one capture and the graph that it makes. It touches none of the program's streams, and must not outlive its
/// device. Thread-safe.
class TIDEMARK_API GraphWatch {
 public:
  GraphWatch() = default;
  GraphWatch(const GraphWatch&) = delete;
  GraphWatch& operator=(const GraphWatch&) = delete;
  virtual ~GraphWatch() = default;

  virtual bool is_capturing() noexcept = 0;
  /// Whether the graph, its clones and its executables are all destroyed, and their launches done. A GPU's driver
  /// reports that from another thread, a fraction of a millisecond late.
  virtual bool is_destroyed() noexcept = 0;
};

/// Physical memory, which is mapped and unmapped only whole.
struct Page {
  std::uint64_t handle = 0;
  std::size_t bytes = 0;
  bool on_host = false;
};

inline std::size_t total_bytes(std::span<const Page> pages) noexcept {
  std::size_t bytes = 0;
  for (const Page& page : pages) bytes += page.bytes;
  return bytes;
}

struct DeviceInfo {
  std::string name;  ///< "cuda:0" or "host:0"
  std::string model;
  std::string uuid;  ///< "GPU-…", even for a MIG slice's own; empty for a host device
  std::size_t capacity = 0;
  std::size_t page_size = 0;    ///< the smallest, a power of two
  bool virtual_memory = false;  ///< whether the calls on ranges and pages work
};

/// What the driver knows of an address.
struct PointerInfo {
  MemoryKind kind{};
  bool this_device = false;  ///< false if it was allocated through another device
  bool peer_access = false;  ///< whether it is another device's, and this one's kernels can use it all the same
  /// From the address to the end of its allocation or reserved range, if the driver knows that.
  std::size_t bytes_left = std::numeric_limits<std::size_t>::max();
};

/// Hears of the addresses in one range that kernels, copies and fills are given, on the thread that queues them. That
/// is only a hint: it misses addresses that a kernel reads from memory, and hears of a graph's only as it is captured.
class TIDEMARK_API WorkObserver {
 public:
  explicit WorkObserver(std::span<const std::byte> range) : range_{range} {}
  WorkObserver(const WorkObserver&) = delete;
  WorkObserver& operator=(const WorkObserver&) = delete;
  virtual ~WorkObserver() = default;

  std::span<const std::byte> range() const noexcept { return range_; }
  /// It must not call the device.
  virtual void note_use(std::size_t offset) noexcept = 0;
  /// Some graph has been launched. It must not call the device either.
  virtual void note_replay() noexcept {}

 private:
  std::span<const std::byte> range_;
};

/// The driver has shut the device down for good: after a kernel's fault, or as the process exits. Its data is gone.
class TIDEMARK_API DriverShutDown : public SystemError {
 public:
  using SystemError::SystemError;
};

/// The one seam between the runtime and hardware. Programs call it, and do not derive from it: it may gain functions.
///
/// Any thread may make any call, whichever device it is bound to. A call that fails throws OutOfMemory or SystemError
/// and changes nothing; one that releases something sends a diagnostic instead. Only `synchronize` and `free` wait for
/// queued work. No call on one stream disturbs a graph capture on another, except `record_all` and `free`.
class TIDEMARK_API Device {
 public:
  Device() = default;
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  virtual ~Device() = default;

  virtual const DeviceInfo& info() const noexcept = 0;
  virtual std::size_t free_bytes() = 0;

  /// Makes this the device of the calling thread's own CUDA calls until the matching `leave`. See DeviceBinding.
  virtual void enter() = 0;
  virtual void leave() noexcept = 0;
  /// Whether the calling thread has another context current, such as a green one. Its default streams are then not the
  /// ones that the calls here mean.
  virtual bool in_other_context() = 0;

  /// Reserves addresses with no memory behind them. The size and the result are multiples of the page size.
  virtual std::byte* reserve_range(std::size_t bytes) = 0;
  /// Nothing may be mapped in it.
  virtual void release_range(std::byte* start, std::size_t bytes) noexcept = 0;
  /// The size is a multiple of the page size.
  virtual Page create_page(std::size_t bytes) = 0;
  /// The same in the host's RAM, so it takes none of the capacity. Once it is mapped, work uses it like any other.
  virtual Page create_host_page(std::size_t bytes) = 0;
  /// It may not be mapped anywhere.
  virtual void destroy_page(Page page) noexcept = 0;
  /// Puts `pages` one after another at `start`, readable and writable. A page keeps its bytes when it moves, and
  /// may be at two addresses at once.
  virtual void map(std::byte* start, std::span<const Page> pages) = 0;
  /// Takes away whole mapped pages. It does not wait for work that still uses them.
  virtual void unmap(std::byte* start, std::size_t bytes) = 0;
  /// Whether a network card or another process may have been given any of these mapped addresses. It makes no driver
  /// call.
  virtual bool is_exported(const void* start, std::size_t bytes) = 0;

  /// Until it is removed, the observer hears of the work that any thread or library queues.
  virtual void add_observer(WorkObserver& observer) = 0;
  virtual void remove_observer(WorkObserver& observer) noexcept = 0;
  /// Until this thread calls `release_work`, every other that tries to queue work on the device's memory waits,
  /// whichever stream or library it uses. False, with nobody waiting, if calls that are under way have not returned in
  /// time. The device must have had an observer since before that memory was mapped.
  virtual bool hold_work(std::chrono::nanoseconds timeout) = 0;
  virtual void release_work() noexcept = 0;

  /// A plain allocation from the driver, aligned to at least 512 bytes. Legacy IPC accepts the device kind. Pageable
  /// memory comes from the system instead, aligned to 4 KiB.
  virtual std::byte* allocate(MemoryKind kind, std::size_t bytes) = 0;
  /// May wait for all work on the device.
  virtual void free(MemoryKind kind, std::byte* start) noexcept = 0;
  /// Nothing for pageable or unmapped addresses. Write-combined memory may read as pinned.
  virtual std::optional<PointerInfo> locate(const void* address) = 0;

  // For a memory checker, such as compute-sanitizer. A device that has none need not override them.

  /// Until it is freed, a plain allocation may be touched only within the blocks that are shown in it.
  virtual DivisionHandle divide(const void* /*start*/, std::size_t /*bytes*/) noexcept { return {}; }
  /// It may not overlap another that is shown.
  virtual void show_block(DivisionHandle /*division*/, const void* /*start*/, std::size_t /*bytes*/) noexcept {}
  /// Work that is already queued may still use it.
  virtual void hide_block(const void* /*start*/) noexcept {}

  /// The stream is not ordered against any other, the default ones included.
  virtual StreamHandle create_stream() = 0;
  /// Work already queued on it still runs.
  virtual void destroy_stream(StreamHandle stream) noexcept = 0;
  /// While true, asking whether the stream is idle or synchronising it would break a capture. For the process's default
  /// stream, that is a capture on any blocking stream.
  virtual bool is_capturing(StreamHandle stream) = 0;
  /// The capture that the stream takes part in. Every allocation asks, so this is neither timed nor counted.
  virtual CaptureId capture_of(StreamHandle stream) = 0;
  /// The stream must take part in a capture that has not failed.
  virtual std::unique_ptr<GraphWatch> watch_graph(StreamHandle stream) = 0;
  /// A number that no other stream ever has, unlike the handle. The stream must not be capturing. Not timed or counted.
  virtual std::uint64_t stream_id(StreamHandle stream) = 0;
  virtual bool is_idle(StreamHandle stream) = 0;
  virtual void synchronize(StreamHandle stream) = 0;

  /// Queues a copy between any two kinds of memory, a peer's host memory included. The ranges may not overlap. If
  /// either is pageable memory, the call may wait for the stream.
  virtual void copy(void* to, const void* from, std::size_t bytes, StreamHandle stream) = 0;
  virtual void fill(void* to, std::byte value, std::size_t bytes, StreamHandle stream) = 0;
  /// Queues a function that runs on another host thread and holds up the stream until it returns. It must not throw
  /// or call the device. On a host device it may touch device memory, which makes it that device's kernel launch.
  /// A GPU may run these one at a time over all its streams, and a graph cannot capture one.
  virtual void enqueue(std::function<void()> work, StreamHandle stream) = 0;

  virtual EventHandle create_event() = 0;
  /// One that also notes when `record`'s stream reaches it, which makes recording it dearer.
  virtual EventHandle create_timing_event() = 0;
  /// Waits already queued on it still hold.
  virtual void destroy_event(EventHandle event) noexcept = 0;
  /// The event now stands for the work queued on `stream` so far.
  virtual void record(EventHandle event, StreamHandle stream) = 0;
  /// The event now stands for the work queued so far on all streams, including destroyed ones and those of green
  /// contexts. If that is all done, so is the event. During any capture it returns false instead, and breaks the
  /// capture.
  virtual bool record_all(EventHandle event) = 0;
  /// True for an event never recorded.
  virtual bool is_done(EventHandle event) = 0;
  /// Later work on `stream` follows what the event stands for now, even if it is recorded again.
  virtual void wait(StreamHandle stream, EventHandle event) = 0;
  virtual void synchronize(EventHandle event) = 0;
  /// False if the event is not done in time.
  virtual bool synchronize_within(EventHandle event, std::chrono::nanoseconds timeout) = 0;
  /// The device's time between two timing events, both of which are done.
  virtual std::chrono::duration<double> elapsed(EventHandle from, EventHandle to) = 0;

  /// Whether the next three calls accept `other`. Any two GPUs are peers, as are any two host devices, and every device
  /// is its own.
  virtual bool is_peer(const Device& other) const noexcept = 0;
  /// As `wait`, for an event of `peer`. The peer may be closed before the wait runs.
  virtual void wait_for_peer(StreamHandle stream, Device& peer, EventHandle event) = 0;
  /// As `copy`, where `from` is the peer's device memory. Only this device's stream orders it.
  virtual void copy_from_peer(void* to, Device& peer, const void* from, std::size_t bytes, StreamHandle stream) = 0;
  /// Lets the peer's kernels use this device's pages, whether they are mapped now or later. CUDA's own peer access
  /// covers only plain allocations. Throws SystemError if the hardware does not connect the two.
  virtual void open_pages_to(Device& peer) = 0;
};

}  // namespace tidemark
