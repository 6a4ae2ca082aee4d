#include "tools/replay/player.hpp"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "tidemark/call_stats.hpp"

namespace tidemark::replay {
namespace {

/// The clock stops and progress is shown between batches, so that neither weighs on the time per event.
constexpr std::size_t batch_events = 4096;

}  // namespace

Player::Player(Runtime& runtime, const Trace& trace, PlayOptions options)
    : runtime_{runtime}, trace_{trace}, options_{std::move(options)}, blocks_(trace.slots) {
  while (streams_.size() < trace.streams) {
    streams_.push_back(runtime.make_stream(fmt::format("stream {}", streams_.size())));
  }
}

PassCost Player::play() {
  Progress progress;
  for (std::uint32_t pass = 1; pass < options_.passes; ++pass) {
    play_events(0, trace_.events.size(), pass, progress);
    free_live_blocks();
  }
  const std::uint64_t calls_before = calls_on_this_thread(CallKind::driver);
  const std::chrono::duration<double> time = play_events(0, trace_.events.size(), options_.passes, progress);
  return {.time = time, .driver_calls = calls_on_this_thread(CallKind::driver) - calls_before};
}

std::vector<bool> Player::try_refused_requests() {
  Progress progress;
  const Stream unused_stream = runtime_.make_stream("unused stream");
  std::vector<bool> fitted;
  std::size_t played = 0;
  for (const RefusedRequest& request : trace_.refused) {
    play_events(std::exchange(played, request.events_before), request.events_before, 1, progress);
    fitted.push_back(fits(request.bytes, request.stream ? streams_[*request.stream] : unused_stream));
  }
  return fitted;
}

bool Player::fits(std::size_t bytes, const Stream& stream) {
  try {
    runtime_.free_raw(runtime_.allocate_raw(bytes, stream));
    return true;
  } catch (const OutOfMemory&) {
    return false;
  }
}

std::chrono::duration<double> Player::play_events(std::size_t first, std::size_t last, std::uint32_t pass,
                                                  Progress& progress) {
  using Clock = std::chrono::steady_clock;
  const std::size_t count = trace_.events.size();
  Clock::duration time{};
  std::size_t next = first;
  try {
    while (next < last) {
      const Clock::time_point start = Clock::now();
      for (const std::size_t end = std::min(next + batch_events, last); next < end; ++next) apply(trace_.events[next]);
      time += Clock::now() - start;

      if (progress.is_due()) {
        progress.show(fmt::format("Replaying pass {} of {}: {} of {} events", format_count(pass),
                                  format_count(options_.passes), format_count(next), format_count(count)));
      }
    }
  } catch (const OutOfMemory& error) {
    throw OutOfMemory{fmt::format("{}:{}: in pass {} of {}: {}", options_.trace_name, trace_.lines[next], pass,
                                  options_.passes, error.what())};
  }
  return time;
}

void Player::apply(const Event& event) {
  void*& block = blocks_[event.slot];
  if (event.action == Action::allocate) {
    block = runtime_.allocate_raw(event.bytes, streams_[event.stream]);
    return;
  }
  if (event.action == Action::free_elsewhere) runtime_.use_on(block, streams_[event.stream]);
  runtime_.free_raw(std::exchange(block, nullptr));
}

void Player::free_live_blocks() noexcept {
  for (void*& block : blocks_) {
    if (block != nullptr) runtime_.free_raw(std::exchange(block, nullptr));
  }
}

}  // namespace tidemark::replay
