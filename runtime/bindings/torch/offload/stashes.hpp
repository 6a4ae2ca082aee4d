#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <list>
#include <optional>
#include <unordered_map>
#include <vector>

#include "bindings/torch/offload/saved_tensors.hpp"
#include "bindings/torch/offload/staging_memory.hpp"
#include "bindings/torch/tensor_memory.hpp"

namespace tidemark::pytorch {

/// The saved storages of one device that have been chosen for the host. This makes and orders their copies, on a stream
/// of its own, and the Offloader decides when. A `stream` here is the calling thread's current one, and only `drop` and
/// a storage that was allocated on another stream make the host wait.
///
/// Not thread-safe, but SavedTensors may call back into it.
class Stashes {
 public:
  enum class State : std::uint8_t {
    copied,   ///< it has a block and a copy on the host, so the block can go at no cost
    away,     ///< it has only the copy
    claimed,  ///< backward is asking for it
    used,     ///< it has only the block
  };

  Stashes(TensorMemory& memory, SavedTensors& tensors);
  Stashes(const Stashes&) = delete;
  Stashes& operator=(const Stashes&) = delete;
  ~Stashes();

  /// Starts to copy a storage that nothing else holds. False if its block is not the pool's, the host has no room or
  /// there is a capture.
  bool add(StorageId storage, void* block, std::size_t size);
  /// Does the same for about `bytes` of those that backward has used, and that the graph has kept.
  void copy_used(std::size_t bytes);
  /// Frees the copied block that is needed last, and returns its size. 0 if there is none, or overflow has no room.
  std::size_t evict_next(TorchStream stream);
  /// Starts to bring back the storage that is needed first, if it fits in `room`, and returns its size or 0.
  std::size_t prefetch_next(std::size_t room, TorchStream stream);

  /// Leaves the storage alone until `hand_over`.
  void claim(StorageId storage);
  /// Later work on `stream` finds the storage's contents in `block`, which is the one that it has now. Throws
  /// InvalidInput if the stream is being captured.
  void hand_over(StorageId storage, void* block, TorchStream stream);
  /// Comes before the storage's block is freed.
  void drop(StorageId storage);

  std::size_t bytes_in(State state) const { return queue(state).bytes; }
  /// How much has been copied to the host so far.
  std::uint64_t total_copied() const { return total_copied_; }
  StagingMemory& staging() { return staging_; }
  /// Whether the runtime's waits on the handle reach the stream that the calling thread means by it.
  bool can_order(TorchStream stream) const;
  /// As that of FrameworkPool, for any stream.
  void time_stall(TorchStream stream, const void* block, const std::function<void()>& action) const;

 private:
  struct Stash {
    StorageId id{};
    std::size_t size = 0;
    State state = State::claimed;
    std::byte* block = nullptr;  // null while only the host has the contents
    StreamHandle stream{};       // the one that reuses the block once it is freed
    StagingMemory::Pieces copy;
    EventHandle last_copy{};
    bool was_used = false;
  };
  using Place = std::list<Stash>::iterator;
  /// The storage that backward needs last comes first.
  struct Queue {
    std::list<Stash> stashes;
    std::size_t bytes = 0;
  };
  enum class End : std::uint8_t { front, back };

  Queue& queue(State state) { return queues_[static_cast<std::size_t>(state)]; }
  const Queue& queue(State state) const { return queues_[static_cast<std::size_t>(state)]; }
  std::optional<Place> find(StorageId storage) const;
  void move(Place stash, State state, End end);
  void erase(Place stash) noexcept;

  bool download(Place stash);
  void upload(Stash& stash, void* block, TorchStream stream);
  void await_copy(const Stash& stash, TorchStream stream);

  TensorMemory& memory_;
  SavedTensors& tensors_;
  Device& device_ = memory_.runtime().device();
  const Stream copier_ = memory_.runtime().make_stream("offload");
  StagingMemory staging_{memory_.runtime(), copier_, memory_.runtime().stats().residency.overflow_limit};

  std::array<Queue, 4> queues_;
  std::unordered_map<StorageId, Place> places_;
  std::uint64_t total_copied_ = 0;
};

}  // namespace tidemark::pytorch
