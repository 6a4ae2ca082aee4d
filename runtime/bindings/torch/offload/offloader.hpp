#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <mutex>

#include "bindings/torch/offload/saved_tensors.hpp"
#include "bindings/torch/offload/stashes.hpp"
#include "bindings/torch/tensor_memory.hpp"

namespace tidemark::pytorch {

/// Keeps the live blocks of one device within its room by moving saved activations to the host: only the excess, and
/// those first that backward needs last. It acts as large blocks are requested, and does nothing until one would not
/// fit. A *step* here ends with each backward pass, and starts its copies early if the step before needed any.
///
/// Thread-safe. Its lock is held while it calls SavedTensors, so the calls for requests never wait for that lock, and
/// the others must not come with a lock of the framework's. `stream` is the calling thread's current one.
class Offloader {
 public:
  /// Smaller blocks are not worth a copy of their own.
  static constexpr std::size_t smallest = StagingMemory::page_size;

  Offloader(int device, TensorMemory& memory, SavedTensors& tensors);

  /// Comes before each request.
  void before_request(std::size_t bytes, TorchStream stream) {
    const auto signed_bytes = static_cast<std::int64_t>(bytes);
    if (bytes >= smallest && sure_room_.fetch_sub(signed_bytes, std::memory_order_relaxed) < signed_bytes) {
      review(bytes, stream);
    }
  }
  /// For a request that has found no room. True if something was freed, so that it may be tried again.
  bool relieve(std::size_t bytes, TorchStream stream);
  /// Comes after each outermost backward pass. It may move idle memory to the host, and then waits for the device.
  void end_step();
  /// Comes as the program ends. It stops the thread that pins memory ahead of need, and counts the last step's stalls.
  void stop();

  // These are for SavedTensors, and as in Stashes.
  bool offer(StorageId storage, void* block, std::size_t size);
  void claim(StorageId storage);
  void hand_over(StorageId storage, void* block, TorchStream stream);
  /// False if another thread is acting. It cannot wait, as a garbage collector may call it under any lock.
  bool try_drop(StorageId storage);

 private:
  class Turn;

  void review(std::size_t bytes, TorchStream stream);
  /// How much more fits under the limit, less the margin while there is pressure. Negative if too much is live.
  std::int64_t spare();
  std::size_t margin() const;

  std::size_t evict(std::size_t bytes, TorchStream stream, bool is_shortage);
  void search(std::size_t bytes, SavedTensors::Scope scope, TorchStream stream);
  std::size_t left_of_plan() const;
  void prefetch(std::size_t room, TorchStream stream);
  void overflow_idle_memory();

  const int device_;
  TensorMemory& memory_;
  SavedTensors& tensors_;
  /// How much may be requested before the live blocks could exceed the room.
  std::atomic<std::int64_t> sure_room_{0};

  std::recursive_mutex mutex_;
  bool is_acting_ = false;  // so that its own requests do not start it again
  Stashes stashes_{memory_, tensors_};
  std::size_t room_ = 0;   // as the driver last said
  std::size_t limit_ = 0;  // as it was then
  bool is_pressed_ = false;
  std::size_t recent_request_ = 0;  // the largest of late
  unsigned pressed_steps_ = 0;      // in a row

  struct Step {
    std::size_t plan = 0;  // how much to copy without waiting for a need
    std::uint64_t copied_before = 0;
    std::size_t most_away = 0;
    bool had_shortage = false;
    // Searches are spaced out by the bytes that are requested between them.
    std::size_t until_search = 0;
    std::size_t search_interval = 0;
  } step_;
};

}  // namespace tidemark::pytorch
