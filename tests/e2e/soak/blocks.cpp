// The steps on raw blocks. Each is freed with its last check still queued, which a user that came too early would fail.

#include <utility>

#include "e2e/soak/require.hpp"
#include "e2e/soak/worker.hpp"

namespace tidemark::soak {
namespace {

constexpr std::size_t most_blocks = 12;

/// An event, a stream or the like, which `destroy` gives back.
template <class Handle, void (Device::*destroy)(Handle) noexcept>
class Owned {
 public:
  Owned(Device& device, Handle handle) : device_{device}, handle_{handle} {}
  Owned(const Owned&) = delete;
  Owned& operator=(const Owned&) = delete;
  ~Owned() { (device_.*destroy)(handle_); }

  Handle get() const { return handle_; }

 private:
  Device& device_;
  Handle handle_;
};

}  // namespace

void Worker::allocate_block() {
  while (blocks_.size() >= most_blocks) free_block();
  const std::size_t most = one_in(20) ? 48_MiB : 8_MiB;
  const std::size_t bytes = one_in(3) ? size_between(1_MiB, most) : size_between(4, 1_MiB);
  blocks_.push_back(new_block(bytes, any_stream(), one_in(10) ? std::size_t{512} << below(13) : 512));
}

/// Asks for more than any of the holes that it has just left, which are still being checked.
void Worker::allocate_over_holes() {
  const Stream& stream = any_stream();
  const std::size_t first = blocks_.size();
  for (const std::size_t bytes : {14_MiB, 3_MiB, 14_MiB, 3_MiB, 14_MiB}) blocks_.push_back(new_block(bytes, stream));
  for (const std::size_t hole : {first + 4, first + 2, first}) release(take(blocks_, hole));
  release(new_block(size_between(32_MiB, 38_MiB), stream));
}

Block Worker::new_block(std::size_t bytes, const Stream& stream, std::size_t alignment) {
  Block block{runtime_.allocate(bytes, stream, {.label = "block", .alignment = alignment}), stream, new_seed()};
  require(reinterpret_cast<std::uintptr_t>(block.memory.data()) % alignment == 0, "a block is not aligned");
  patterns_.write(block.memory.data(), bytes, block.seed, stream);
  note_origin(block.memory);
  return block;
}

void Worker::note_origin(const Allocation& memory) {
  tally_.add(Count::blocks);
  const std::uintptr_t owner =
      last_owner(memory).load(std::memory_order_relaxed) ^ reinterpret_cast<std::uintptr_t>(memory.data());
  if (owner < 512 && owner != number_) tally_.add(Count::blocks_from_others);
  if (reinterpret_cast<std::uintptr_t>(memory.data()) - commons_.stitched.start < commons_.stitched.bytes)
    tally_.add(Count::stitched_blocks);
}

std::atomic<std::uintptr_t>& Worker::last_owner(const Allocation& memory) const {
  return commons_.last_owners[reinterpret_cast<std::uintptr_t>(memory.data()) % commons_.last_owners.size()];
}

void Worker::free_block() {
  if (blocks_.empty()) return;
  release(take(blocks_, below(blocks_.size())));
}

void Worker::release(Block block) {
  if (one_in(8)) move_block(block, any_stream());
  patterns_.check(Subject::block, block.memory.data(), block.memory.size(), block.seed, block.stream);
  last_owner(block.memory)
      .store(reinterpret_cast<std::uintptr_t>(block.memory.data()) + number_, std::memory_order_relaxed);
}

void Worker::move_block(Block& block, const Stream& to) {
  Device& device = runtime_.device();
  const Owned<EventHandle, &Device::destroy_event> so_far{device, device.create_event()};
  device.record(so_far.get(), block.stream.handle());
  device.wait(to.handle(), so_far.get());
  runtime_.use_on(block.memory.data(), to);
  block.stream = to;
}

void Worker::pass_block() {
  if (blocks_.empty()) return;
  std::unique_lock lock{commons_.mutex};
  std::vector<Block>& passed = commons_.passed_blocks;
  passed.push_back(take(blocks_, below(blocks_.size())));
  if (passed.size() == 1) return;
  blocks_.push_back(take(passed, 0));
  lock.unlock();
  move_block(blocks_.back(), any_stream());
}

/// The host writes at once, so it would spoil the check of an earlier block that had not run yet.
void Worker::use_host_block() {
  const MemoryKind kind = one_in(4) ? MemoryKind::write_combined : MemoryKind::pinned;
  const Stream& stream = any_stream();
  const Allocation memory = runtime_.allocate(size_between(4, 4_MiB), stream, {.label = "staging", .kind = kind});
  const Patterns::Seed seed = new_seed();
  patterns_.write(memory.data(), memory.size(), seed, host);
  patterns_.check(Subject::host_block, memory.data(), memory.size(), seed, stream);
}

/// The handle is destroyed before the block is freed.
void Worker::use_bare_stream() {
  Device& device = runtime_.device();
  Allocation memory;
  const Owned<StreamHandle, &Device::destroy_stream> handle{device, device.create_stream()};
  tally_.add(Count::streams);
  const Stream stream = runtime_.bare_stream(handle.get());
  memory = runtime_.allocate(size_between(4, 8_MiB), stream, "bare");
  note_origin(memory);
  const Patterns::Seed seed = new_seed();
  patterns_.write(memory.data(), memory.size(), seed, stream);
  patterns_.check(Subject::block, memory.data(), memory.size(), seed, stream);
}

}  // namespace tidemark::soak
