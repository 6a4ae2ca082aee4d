#include "bindings/torch/pinned/pinned_tensors.hpp"

#include <algorithm>
#include <chrono>
#include <exception>
#include <source_location>
#include <string>
#include <utility>

#include "tidemark/open_captures.hpp"
#include "tidemark/saturating.hpp"

namespace tidemark::pytorch {

using Clock = std::chrono::steady_clock;

PinnedTensors::PinnedTensors(Runtime& runtime)
    : runtime_{runtime}, idle_stream_{runtime.make_stream("pinned tensors")} {
  idle_stream_.promise_no_capture();
}

PinnedTensors::~PinnedTensors() {
  for (const Block& block : pending_) release(block);
  for (const auto& [device, event] : spare_events_) device->destroy_event(event);
}

/// A child may have inherited the lock held, and has no use for anything that it guards.
std::unique_lock<std::mutex> PinnedTensors::lock_unless_forked() {
  return birth_.is_current() ? std::unique_lock{mutex_} : std::unique_lock<std::mutex>{};
}

void* PinnedTensors::try_allocate(std::size_t bytes) noexcept {
  if (bytes == 0 || !birth_.is_current()) return nullptr;
  try {
    return allocate(bytes);
  } catch (const std::exception& /*which PyTorch's own allocator is about to meet, or to get round*/) {
    return nullptr;
  }
}

void* PinnedTensors::allocate(std::size_t bytes) {
  const std::scoped_lock growth_lock{growth_mutex_};
  std::unique_lock lock{mutex_};
  release_finished();
  note_shrinking({});  // tidemark.trim() gives memory back too
  // The pool would record an OOM that is none.
  if (bytes > sub_sat(pool_.pinned_limit(), stats_.block_bytes())) return nullptr;
  lock.unlock();

  const Clock::time_point began = Clock::now();
  void* const start =
      runtime_.allocate_raw(bytes, idle_stream_, {.kind = MemoryKind::pinned, .where = std::source_location{}});
  const Clock::duration time = Clock::now() - began;

  lock.lock();
  live_.emplace(start, Block{start, bytes, {}});
  stats_.block_taken(bytes);
  note_growth(start, time);
  return start;
}

void PinnedTensors::note_growth(const void* block, PinnedStats::Duration time) {
  const std::size_t before = std::exchange(reserved_, pool_.pinned_reserved());
  if (reserved_ <= before) return;
  segments_.push_back({block, reserved_ - before});
  stats_.segment_made(reserved_ - before, time);
}

void PinnedTensors::note_shrinking(PinnedStats::Duration time) {
  const std::size_t before = std::exchange(reserved_, pool_.pinned_reserved());
  if (reserved_ >= before) return;
  const auto is_kept = [&](const Segment& segment) { return runtime_.device().locate(segment.address).has_value(); };
  const auto freed = std::ranges::partition(segments_, is_kept);
  for (const Segment& segment : freed) stats_.segment_freed(segment.bytes, time / std::ranges::ssize(freed));
  segments_.erase(freed.begin(), freed.end());
}

bool PinnedTensors::use_on(const void* block, Device& device, StreamHandle stream) {
  const auto lock = lock_unless_forked();
  if (!lock) return false;
  const auto found = live_.find(block);
  if (found == live_.end()) return false;
  std::vector<Use>& uses = found->second.uses;
  const auto is_same = [&](const Use& use) { return use.device == &device && use.stream == stream; };
  if (std::ranges::none_of(uses, is_same)) uses.push_back({&device, stream, std::nullopt});
  return true;
}

// NOLINTNEXTLINE(bugprone-exception-escape): only if there is no host memory for a message
void PinnedTensors::free(void* block) noexcept {
  try {
    const auto lock = lock_unless_forked();
    if (!lock) return;
    auto entry = live_.extract(block);
    if (entry.empty()) return;
    if (entry.mapped().uses.empty()) return release(entry.mapped());
    for (Use& use : entry.mapped().uses) record(use);
    pending_.push_back(std::move(entry.mapped()));
    release_finished();
  } catch (const DriverShutDown&) {
    return;
  } catch (const std::exception& error) {
    diagnose(std::string{"a pinned tensor's memory cannot be reused: "} + error.what());
  }
}

EventHandle PinnedTensors::spare_event(Device& device) {
  const auto spare = spare_events_.extract(&device);
  return spare.empty() ? device.create_event() : spare.mapped();
}

/// An event on a capturing stream would become a part of the graph.
void PinnedTensors::record(Use& use) {
  if (use.device->is_capturing(use.stream)) return;
  use.event = spare_event(*use.device);
  use.device->record(*use.event, use.stream);
}

bool PinnedTensors::is_done(Use& use) {
  if (!use.event) {
    // The stream was capturing at the free, and may be gone by now.
    const EventHandle event = spare_event(*use.device);
    if (!open_captures::run_unless_any([&] { return use.device->record_all(event); })) {
      spare_events_.emplace(use.device, event);
      return false;
    }
    use.event = event;
  }
  return use.device->is_done(*use.event);
}

void PinnedTensors::release(const Block& block) {
  for (const Use& use : block.uses) {
    if (use.event) spare_events_.emplace(use.device, *use.event);
  }
  pool_.free_idle_pinned(block.start);
  stats_.block_returned(block.bytes);
}

/// As in PyTorch, the first unfinished block ends the search, so that a long queue costs one query.
void PinnedTensors::release_finished() {
  while (!pending_.empty() && std::ranges::all_of(pending_.front().uses, [&](Use& use) { return is_done(use); })) {
    release(pending_.front());
    pending_.pop_front();
  }
}

void PinnedTensors::empty_cache() {
  if (!birth_.is_current()) return;
  const std::scoped_lock growth_lock{growth_mutex_};
  std::unique_lock lock{mutex_};
  release_finished();
  lock.unlock();

  const Clock::time_point began = Clock::now();
  runtime_.trim(MemoryKind::pinned);
  const Clock::duration time = Clock::now() - began;
  lock.lock();
  note_shrinking(time);
}

PinnedStats PinnedTensors::stats() {
  const auto lock = lock_unless_forked();
  return stats_;
}

void PinnedTensors::reset_accumulated_stats() {
  const auto lock = lock_unless_forked();
  stats_.reset_accumulated();
}

void PinnedTensors::reset_peak_stats() {
  const auto lock = lock_unless_forked();
  stats_.reset_peaks();
}

}  // namespace tidemark::pytorch
