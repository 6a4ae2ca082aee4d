#include "tidemark/framework_pool.hpp"

#include <algorithm>

#include "tidemark/saturating.hpp"

#include "allocator/locked_pool.hpp"
#include "api/calls.hpp"
#include "api/describe.hpp"
#include "api/internals.hpp"
#include "api/warm_calls.hpp"

namespace tidemark::detail {
namespace {

Pool& device_pool_of(Core& core) { return core.allocator.pool(MemoryKind::device); }

}  // namespace

FrameworkPool::FrameworkPool(Runtime& runtime)
    : core_{*Internals::core(runtime)}, range_{device_pool_of(core_).range()} {}

void FrameworkPool::promise_lasting(const Stream& stream) noexcept {
  Internals::state(stream).framework->promise_lasting();
}

void* FrameworkPool::try_allocate(std::size_t bytes, const Stream& stream, const AllocationOptions& options) const {
  Pool& pool = device_pool_of(core_);
  if (!pool.awaits_streams()) [[likely]] {
    return timed_try_allocate(core_.allocator, bytes, Internals::state(stream), options);
  }
  core_.allocator.require_own_process();
  pool.collect_from_streams();
  void* block = timed_try_allocate(core_.allocator, bytes, Internals::state(stream), options);
  pool.sample_peaks();  // those that include pending blocks
  return block;
}

bool FrameworkPool::holds_elsewhere(const void* address) const {
  // A child may have inherited the pool's lock held.
  if (core_.allocator.forked()) return device_pool_of(core_).may_hold(address);
  return device_pool_of(core_).look_up(address).has_value();
}

std::optional<PoolSpan> FrameworkPool::find(const void* address) const {
  return device_pool_of(core_).find(address, PoolSpan::State::live);
}

bool FrameworkPool::is_pending(const void* address) const {
  return device_pool_of(core_).find(address, PoolSpan::State::pending).has_value();
}

void FrameworkPool::free_idle_pinned(void* block) const noexcept {
  const CallScope scope{calls::free};
  scope.describe([&](CallLine& line) { describe(line, core_.allocator.device()).argument("block", block); });
  core_.allocator.pool(MemoryKind::pinned).free_after(block, {});
}

std::size_t FrameworkPool::pinned_reserved() const { return core_.allocator.pool(MemoryKind::pinned).reserved(); }

std::size_t FrameworkPool::pinned_limit() const {
  return LockedPool{core_.allocator.pool(MemoryKind::pinned)}.policy().limit;
}

void FrameworkPool::set_outside(const OutsideMemory& outside) const { device_pool_of(core_).set_outside(outside); }

void FrameworkPool::force_limit(Limit limit) const {
  const std::size_t capacity = core_.allocator.device().info().capacity;
  core_.residency.force_limit(std::min(limit.of(capacity), capacity));
}

bool FrameworkPool::make_room(std::size_t bytes) const { return core_.residency.make_room(bytes); }

void FrameworkPool::make_room_for_capture(std::size_t margin) const {
  if (!core_.residency.overflow().is_allowed() || core_.allocator.timelines().capturing()) return;
  const PoolFigures now = figures();
  const std::size_t swing = sub_sat(now.all.peaks.live.occupied, now.joint_occupied());
  // It is only a guess, so a part is better than none.
  const std::size_t page = core_.allocator.device().info().page_size;
  for (std::size_t bytes = swing + margin; bytes >= page && !make_room(bytes);) bytes /= 2;
}

PoolFigures FrameworkPool::figures() const { return device_pool_of(core_).figures(); }

std::vector<PoolSpan> FrameworkPool::spans() const { return device_pool_of(core_).spans(); }

std::size_t FrameworkPool::device_room() const { return LockedPool{device_pool_of(core_)}.device_room(); }

bool FrameworkPool::follow_context(StreamHandle stream) const {
  StreamTimeline& context = core_.allocator.timelines().context();
  const std::optional<Fences> fences = context.fences_for(context.sync_point().epoch);
  if (!fences) return false;
  for (const std::shared_ptr<const Fence>& fence : *fences) fence->precede(stream);
  return true;
}

bool FrameworkPool::begin_offload(const void* block, std::size_t bytes) const {
  return core_.residency.overflow().begin_offload(block, bytes);
}

void FrameworkPool::end_offload(const void* block, std::size_t bytes) const noexcept {
  core_.residency.overflow().end_offload(block, bytes);
}

void FrameworkPool::time_stall(std::optional<StreamHandle> stream, const void* block,
                               const std::function<void()>& action) const {
  core_.residency.overflow().stalls().time(stream, block, action);
}

void FrameworkPool::collect_stalls() const noexcept { core_.residency.overflow().stalls().collect(); }

std::size_t FrameworkPool::overflow_idle(std::size_t bytes) const {
  return core_.residency.overflow().overflow_idle(bytes);
}

void FrameworkPool::begin_capture(StreamHandle origin) const {
  core_.allocator.timelines().begin_foreign_capture(origin);
  for (const Pool& pool : core_.allocator.pools()) pool.finish_freeing();
}

void FrameworkPool::end_capture() const noexcept { core_.allocator.timelines().end_foreign_capture(); }

void FrameworkPool::count_graphs(int change) const noexcept { core_.allocator.timelines().count_graphs(change); }

}  // namespace tidemark::detail
