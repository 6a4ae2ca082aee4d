#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <memory>
#include <optional>

#include "tidemark/fork.hpp"
#include "tidemark/options.hpp"

#include "allocator/graph_tracker.hpp"
#include "allocator/pool.hpp"
#include "ordering/timelines.hpp"

namespace tidemark::detail {

/// Is told of each free of a raw device block, with no lock of the allocator's held.
class FreeListener {
 public:
  FreeListener() = default;
  FreeListener(const FreeListener&) = delete;
  FreeListener& operator=(const FreeListener&) = delete;
  virtual ~FreeListener() = default;

  virtual void after_free() noexcept = 0;
};

/// The allocator of one device: a Pool for each kind of memory, and the timelines that they share. Thread-safe.
class Allocator {
 public:
  Allocator(std::shared_ptr<Device> device, const RuntimeOptions& options);
  Allocator(const Allocator&) = delete;
  Allocator& operator=(const Allocator&) = delete;
  /// Waits for the device.
  ~Allocator();

  Device& device() const { return *device_; }
  const std::shared_ptr<Device>& shared_device() const { return device_; }
  Timelines& timelines() { return timelines_; }
  GraphTracker& graphs() { return graphs_; }
  Pool& pool(MemoryKind kind) { return pools_.at(static_cast<std::size_t>(kind)); }
  auto& pools() { return pools_; }

  bool forked() const noexcept { return !birth_.is_current(); }
  /// Throws in a forked child. It comes before any lock is taken.
  void require_own_process() const {
    if (forked()) [[unlikely]] {
      refuse_child();
    }
  }

  void* allocate(std::size_t bytes, const StreamTimeline& stream, const AllocationOptions& options,
                 OnShortage on_shortage) {
    require_own_process();
    if (options.alignment != min_alignment || options.granularity != min_alignment) [[unlikely]] {
      check_shape(options);
    }
    notice_capture(stream);
    if (bytes == 0) return nullptr;
    void* block = pool(options.kind).take_warm(bytes, stream, options);
    return block != nullptr ? block : allocate_missed(bytes, stream, options, on_shortage);
  }
  bool free(void* block) noexcept {
    if (block == nullptr || forked()) return true;
    // A capture that has ended must not keep the block.
    if (graphs_.any_capture()) [[unlikely]] {
      graphs_.poll();
    }
    const BlockStatus lookup = pool(MemoryKind::device).free(block);
    if (lookup != BlockStatus::found) return free_elsewhere(block, lookup);
    tell_of_free();
    return true;
  }
  /// `use_on` and then `free`, in one step for a device block of that same stream. It throws as `use_on` does.
  void free_on(void* block, const StreamTimeline& stream) {
    notice_capture(stream);
    const bool is_plain = &stream.active() == &stream && !graphs_.any_capture();
    if (is_plain && pool(MemoryKind::device).free(block, stream.id()) == BlockStatus::found) return tell_of_free();
    use_and_free(block, stream);
  }
  /// Null for none. A listener that is replaced may still be called, so it must last as long as blocks are freed.
  void set_free_listener(FreeListener* listener) { free_listener_.store(listener, std::memory_order_release); }
  void use_on(const void* block, const StreamTimeline& stream);
  std::optional<PointerLookup> look_up(const void* address);
  std::size_t trim();
  std::size_t trim(MemoryKind kind);
  /// As Pool::report_graph_memory, for every pool.
  void report_graph_memory(bool held) noexcept;

 private:
  void notice_capture(const StreamTimeline& stream) {
    if (stream.may_capture() && !stream.in_scope()) graphs_.follow(stream, device_->capture_of(stream.handle()));
  }

  void tell_of_free() noexcept {
    if (FreeListener* listener = free_listener_.load(std::memory_order_acquire)) [[unlikely]] {
      listener->after_free();
    }
  }
  [[gnu::noinline]] void use_and_free(void* block, const StreamTimeline& stream) {
    use_on(block, stream);
    free(block);
  }

  // Out of line, so that the warm path has no strings to make room for.
  void* allocate_missed(std::size_t bytes, const StreamTimeline& stream, const AllocationOptions& options,
                        OnShortage on_shortage);
  [[noreturn]] void refuse_child() const;
  void check_shape(const AllocationOptions& options) const;
  /// Tries the other pools, and reports a block that none has live.
  bool free_elsewhere(void* block, BlockStatus on_device) noexcept;

  BirthProcess birth_;
  std::atomic<FreeListener*> free_listener_{nullptr};
  std::shared_ptr<Device> device_;
  Timelines timelines_;
  std::array<Pool, 5> pools_;  // by MemoryKind
  GraphTracker graphs_{*this};
};

}  // namespace tidemark::detail
