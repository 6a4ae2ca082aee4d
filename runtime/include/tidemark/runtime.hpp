#pragma once

#include <cstddef>
#include <memory>
#include <source_location>
#include <string>
#include <string_view>
#include <vector>

#include "tidemark/allocation.hpp"
#include "tidemark/api.hpp"
#include "tidemark/buffer.hpp"
#include "tidemark/category.hpp"
#include "tidemark/device.hpp"
#include "tidemark/error.hpp"
#include "tidemark/graph_memory.hpp"
#include "tidemark/memory_stats.hpp"
#include "tidemark/options.hpp"
#include "tidemark/residency.hpp"
#include "tidemark/stream.hpp"
#include "tidemark/units.hpp"

namespace tidemark {

/// The memory of one device: a stream-ordered caching allocator that appears in the process's metrics.
///
/// Every call is thread-safe and timed. Memory goes back to the driver when the Runtime and everything made from it
/// are gone. In a forked child, releasing does nothing and the rest throws SystemError.
class TIDEMARK_API Runtime {
 public:
  /// Throws InvalidInput for a bad option, naming it. It holds a Profiler, so that variables such as
  /// TIDEMARK_METRICS and TIDEMARK_RECORD take effect.
  explicit Runtime(const RuntimeOptions& options = {});
  /// On a device that is already open. `options.device` must be unset.
  Runtime(std::shared_ptr<Device> device, const RuntimeOptions& options);
  Runtime(const Runtime&) = delete;
  Runtime& operator=(const Runtime&) = delete;
  ~Runtime();

  Device& device() const noexcept;
  /// Of device memory.
  Backing backing() const noexcept;

  /// Creates a stream, which is destroyed with the last copy of the result.
  Stream make_stream(std::string_view name = "stream");
  /// Wraps a stream that stays alive for as long as any copy of the result does. It is as fast as one made here,
  /// so keep it: blocks that outlive it are freed as a bare stream's are.
  /// StreamHandle::per_thread cannot be reached from other threads, so it is treated as by bare_stream.
  Stream borrow_stream(StreamHandle handle, std::string_view name = "borrowed");
  /// Wraps a stream that may be destroyed at any time between calls that are given it. This is the slower path: its
  /// blocks are reused only once all the device's work from before the free is done.
  Stream bare_stream(StreamHandle handle);
  /// The same, but with the contract of PyTorch's and CuPy's pools: the stream itself reuses its blocks at once.
  /// Another may use one without `use_on`, if this stream waits for that use before it next allocates. Keep the result,
  /// as each has blocks of its own. It goes on serving when a new stream gets the handle.
  Stream framework_stream(StreamHandle handle, std::string_view name = "framework");
  /// For adapters that are given only handles: the made or borrowed stream that has this one, or else a bare stream.
  Stream stream_for(StreamHandle handle);

  /// A block that work queued on `stream` from now on may use. The host may use any kind but device
  /// memory at once. Neither the host nor the stream waits for other work, unless the limit has no room.
  ///
  /// If the stream is being captured, the graph keeps the memory until it and its executables are destroyed, or the
  /// runtime is.
  ///
  /// If the limit is reached, idle buffers are spilled, and then memory overflows if the options allow that. Failing
  /// both, it throws OutOfMemory with a message that explains why, and stays usable.
  [[nodiscard]] Allocation allocate(std::size_t bytes, const Stream& stream,
                                    const AllocationOptions& options = TIDEMARK_DETAIL_HERE);
  [[nodiscard]] Allocation allocate(std::size_t bytes, const Stream& stream, Label label,
                                    std::source_location where = std::source_location::current()) {
    return allocate(bytes, stream, AllocationOptions{.label = label, .where = where});
  }

  /// The same, for adapters that keep their own pointers. Null for 0 bytes.
  [[nodiscard]] void* allocate_raw(std::size_t bytes, const Stream& stream,
                                   const AllocationOptions& options = TIDEMARK_DETAIL_HERE);
  /// Frees what allocate_raw gave; null is harmless. A double free or a foreign pointer changes nothing, sends a
  /// diagnostic and returns false.
  bool free_raw(void* block) noexcept;
  /// The same pair for adapters that are given only handles, on the stream that `stream_for` would give. Work already
  /// queued on the stream of the free may still use the block, as after `use_on`.
  [[nodiscard]] void* allocate_raw(std::size_t bytes, StreamHandle stream,
                                   const AllocationOptions& options = TIDEMARK_DETAIL_HERE);
  bool free_raw(void* block, StreamHandle stream) noexcept;

  /// Says that work on a further stream uses the block, so that its memory is not reused before the work queued there
  /// by the time of the free is done. It orders nothing else. Throws InvalidInput unless `block` is live or null.
  void use_on(const void* block, const Stream& stream);

  /// Lets the kernels and copies of another device use this runtime's memory. From now on, wherever either runtime
  /// waits for all of its device's work, it waits for the other's too. Throws SystemError if the backing is pages and
  /// the hardware does not connect the two.
  void share_with(Runtime& peer);

  /// A mirrored buffer of `size` elements. It takes no memory until it is used. Throws InvalidInput beyond 64 TiB.
  AnyBuffer buffer(ElementType type, std::size_t size, const BufferOptions& options = TIDEMARK_DETAIL_HERE);
  template <Element T>
  Buffer<T> buffer(std::size_t size, const BufferOptions& options = TIDEMARK_DETAIL_HERE) {
    return buffer(element_type_of<T>, size, options).template as<T>();
  }
  template <Element T>
  Buffer<T> buffer(std::size_t size, Label label, std::source_location where = std::source_location::current()) {
    return buffer<T>(size, BufferOptions{.label = label, .where = where});
  }

  /// Memory for one CUDA graph, or several that never run at once.
  GraphMemory make_graph_memory();

  /// Gives idle memory back to the driver, waiting for the work that still uses it, and returns how many bytes. Gives
  /// nothing back during a graph capture.
  std::size_t trim();
  /// The same for one pool.
  std::size_t trim(MemoryKind kind);
  /// Changes the most memory to hold on the device. To meet a lower limit it trims, then spills buffers, and then
  /// overflows. If that is not enough, it keeps the old limit and throws OutOfMemory with the reason. A higher limit
  /// brings overflowed memory back.
  void set_limit(Limit limit);

  /// Says how a live device block is to be treated when memory overflows. `address` may be anywhere in it. Throws
  /// InvalidInput if there is no such block.
  void advise(const void* address, Advice advice);
  /// The same for all blocks of a name, present and future, that have no advice of their own.
  void advise_all(std::string_view name, Advice advice);
  /// Gives the live device block that has `address` a category, and throws as `advise` does.
  void categorize(const void* address, Category category);
  /// Whether any live device block has the name. It visits every block.
  bool has_name(std::string_view name) const;

  /// Waits for the device's work, gives its memory back to the driver, and returns how many bytes it has put to sleep.
  /// From this call until they wake, nothing may touch those blocks, but they may be freed. New blocks work as usual.
  /// Buffers that are not kept are spilled instead, and memory that has been exported stays.
  ///
  /// Throws InvalidInput for a name that no live block has, during a capture, or if the backing is segments, and
  /// OutOfMemory if `host_limit` has no room for what is saved. No block is then asleep that was not before.
  std::size_t sleep(const SleepOptions& options = {});
  /// Puts the sleeping blocks that have any of `names`, or by default all, back at their addresses, and returns how
  /// many bytes. They are ready for any stream. If it throws, as OutOfMemory for lack of room, they sleep on unharmed.
  std::size_t wake(const std::vector<std::string>& names = {});

  /// A consistent snapshot of one pool. It makes no driver call.
  PoolStats stats(MemoryKind kind = MemoryKind::device) const;
  BufferStats buffer_stats() const;
  /// Starts every pool's peaks again from the present figures.
  void reset_peaks();
  /// Recounts all bookkeeping, and aborts if it is inconsistent. For tests: it takes time in proportion to the heap.
  void validate() const;

 private:
  friend struct detail::Internals;
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tidemark
