#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "tidemark/events/backlog.hpp"
#include "tidemark/torch/block_sizes.hpp"
#include "tidemark/torch/layouts.hpp"

#include "frameworks/cache_heap.hpp"
#include "frameworks/torch/trace_origins.hpp"

namespace tidemark::frameworks {

/// The library in which PyTorch's allocator calls the driver.
inline constexpr const char* torch_cache_library = "libc10_cuda";

/// Turns the trace of PyTorch's allocator on one device into a CacheHeap. The program's threads only note who makes
/// each request, and the rest is done from a Backlog.
class DeviceTrace {
 public:
  /// If the trace `is_late`, the allocator has segments already. The driver's heap has those as blocks, so the tensors
  /// in them are left out here. So is a segment that a MemPool gets from another allocator, if that is watched.
  DeviceTrace(int device, bool is_late, TraceOrigins::IsCapturing is_capturing);
  DeviceTrace(const DeviceTrace&) = delete;
  DeviceTrace& operator=(const DeviceTrace&) = delete;
  ~DeviceTrace();

  /// One call at a time, as the device's lock ensures. It waits for neither the recorder nor the interpreter.
  void follow(const torch_abi::TraceEntry& entry);
  /// Records the OOM that this thread has just passed to `follow`, and waits until it is in the recording. Call it
  /// without the device's lock.
  void out_of_memory(std::size_t ceiling, std::size_t device_free);

  PoolStats stats() const { return heap_.stats(); }

 private:
  /// What is kept of a TraceEntry.
  struct Note {
    std::uintptr_t address;
    std::size_t bytes;
    Label stream;
    ScopePath scope;
    Provenance provenance;
    torch_abi::Action action;
  };

  /// Stands for a free that the next entry has not completed.
  static constexpr auto free_withheld = torch_abi::Action{UINT32_MAX};
  /// Stands for a new segment that is counted elsewhere.
  static constexpr auto segment_left_out = torch_abi::Action{UINT32_MAX - 1};

  // The code that every tensor runs is kept short, and apart from these.
  void follow_rare(const torch_abi::TraceEntry& entry);
  void add_rare(const Note& note);

  void replay(const Note& note);
  void allocated(const Note& note);
  void withhold(events::Mapping freed);

  // For the program's threads.

  /// Nearly every free is completed by the very next entry, so it is recorded at once as one event. If another entry
  /// comes first, the block is in use on another stream, and becomes pending then.
  std::uintptr_t just_freed_ = 0;
  TraceOrigins origins_;
  events::Backlog<Note> backlog_{[this](const Note& note) { replay(note); }};

  // For the replay.

  const Label device_;
  bool lacks_segments_;
  std::atomic<bool> is_expandable_ = false;
  BlockSizes sizes_;
  events::Mapping last_freed_;  ///< still in `sizes_`, until the next note shows that it is not withheld
  CacheHeap heap_;
};

}  // namespace tidemark::frameworks
