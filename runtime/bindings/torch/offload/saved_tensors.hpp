#pragma once

#include <cstddef>
#include <cstdint>

namespace tidemark::pytorch {

/// Names one storage for as long as the framework has it.
enum class StorageId : std::uintptr_t {};

/// The framework's side of offloading: the storages that autograd has saved for the backward pass. Any of these calls
/// may allocate, free, and call the Offloader again on the same thread. One that fails returns false or null.
class SavedTensors {
 public:
  enum class Scope : std::uint8_t {
    recent,  ///< what was saved after the last storage that a search took
    all,
  };

  SavedTensors() = default;
  SavedTensors(const SavedTensors&) = delete;
  SavedTensors& operator=(const SavedTensors&) = delete;
  virtual ~SavedTensors() = default;

  /// Whether the calling thread is working on a backward pass.
  virtual bool is_in_backward() = 0;
  /// Offers the Offloader of a device the storages that nothing but the calling thread's graph holds, in the reverse of
  /// the order that backward needs them, until it has taken `bytes`.
  virtual void search(int device, std::size_t bytes, Scope scope) = 0;
  /// Whether nothing but the graph holds a storage that backward has used.
  virtual bool is_idle(StorageId storage) = 0;
  /// Frees the storage's block.
  virtual void empty(StorageId storage) = 0;
  /// The storage's block. If it has none, it gets one on the current stream.
  virtual void* refill(StorageId storage) = 0;
};

}  // namespace tidemark::pytorch
