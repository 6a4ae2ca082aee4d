#include "allocator/allocator.hpp"

#include <algorithm>
#include <bit>
#include <span>
#include <utility>

#include <fmt/format.h>

#include "tidemark/error.hpp"
#include "tidemark/units.hpp"

namespace tidemark::detail {
namespace {

std::string why_not_live(const void* block, BlockStatus lookup, const Device& device) {
  return lookup == BlockStatus::not_live
             ? fmt::format("no live block on {} starts at {}: it was freed already, or points into a block",
                           device.info().name, block)
             : fmt::format("{} is not in this runtime's memory on {}", block, device.info().name);
}

}  // namespace

Allocator::Allocator(std::shared_ptr<Device> device, const RuntimeOptions& options)
    : device_{std::move(device)},
      timelines_{*device_},
      pools_{Pool{timelines_, resolve_policy(options, device_->info(), MemoryKind::device)},
             Pool{timelines_, resolve_policy(options, device_->info(), MemoryKind::pinned)},
             Pool{timelines_, resolve_policy(options, device_->info(), MemoryKind::write_combined)},
             Pool{timelines_, resolve_policy(options, device_->info(), MemoryKind::managed)},
             Pool{timelines_, resolve_policy(options, device_->info(), MemoryKind::pageable)}} {}

Allocator::~Allocator() {
  graphs_.clear();
  if (std::ranges::all_of(pools_, [](const Pool& pool) { return pool.stats().bytes.reserved == 0; })) return;
  try {
    timelines_.await_all();
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
    // The context has failed, or the driver has shut down at exit. Either way nothing is running any more.
  }
}

[[gnu::noinline]] void* Allocator::allocate_missed(std::size_t bytes, const StreamTimeline& stream,
                                                   const AllocationOptions& options, OnShortage on_shortage) {
  if (on_shortage == OnShortage::throw_error) {
    graphs_.poll_patiently(true);
  } else {
    graphs_.poll();
  }
  return pool(options.kind).allocate_missed(bytes, stream, options, on_shortage);
}

[[gnu::noinline]] void Allocator::refuse_child() const {
  throw SystemError{fmt::format(
      "the runtime on {} belongs to the process that this one was forked from, and a child inherits no device memory: "
      "start workers with spawn or exec instead",
      device_->info().name)};
}

[[gnu::noinline]] void Allocator::check_shape(const AllocationOptions& options) const {
  const auto check = [](const char* name, std::size_t value, std::size_t most) {
    if (std::has_single_bit(value) && value <= most) return;
    throw InvalidInput{fmt::format("{}: {} is not a power of two up to {}", name, value, format_size(most))};
  };
  check("alignment", options.alignment, device_->info().page_size);
  check("granularity", options.granularity, AllocationOptions::largest_granularity);
}

// NOLINTNEXTLINE(bugprone-exception-escape): only if there is no host memory for a message
[[gnu::noinline]] bool Allocator::free_elsewhere(void* block, BlockStatus on_device) noexcept {
  BlockStatus lookup = on_device;
  for (Pool& pool : std::span{pools_}.subspan(1)) {
    if (lookup == BlockStatus::foreign) lookup = pool.free(block);
  }
  if (lookup != BlockStatus::found) diagnose("free ignored: " + why_not_live(block, lookup, *device_));
  return lookup == BlockStatus::found;
}

void Allocator::use_on(const void* block, const StreamTimeline& stream) {
  require_own_process();
  if (block == nullptr) return;
  notice_capture(stream);
  BlockStatus lookup = BlockStatus::foreign;
  for (Pool& pool : pools_) {
    lookup = pool.use_on(block, stream);
    if (lookup != BlockStatus::foreign) break;
  }
  if (lookup != BlockStatus::found) throw InvalidInput{"use_on: " + why_not_live(block, lookup, *device_)};
}

std::optional<PointerLookup> Allocator::look_up(const void* address) {
  for (Pool& pool : pools_) {
    if (const std::optional<PointerLookup> found = pool.look_up(address)) return found;
  }
  return std::nullopt;
}

std::size_t Allocator::trim() {
  graphs_.poll_patiently(false);
  std::size_t bytes = 0;
  for (Pool& pool : pools_) bytes += pool.trim();
  return bytes;
}

std::size_t Allocator::trim(MemoryKind kind) {
  graphs_.poll_patiently(false);
  return pool(kind).trim();
}

void Allocator::report_graph_memory(bool held) noexcept {
  for (Pool& pool : pools_) pool.report_graph_memory(held);
}

}  // namespace tidemark::detail
