#include "analysis/reader/stair_builder.hpp"

#include <algorithm>
#include <iterator>
#include <utility>
#include <vector>

#include "tidemark/saturating.hpp"

namespace tidemark::recording {

void StairBuilder::add(std::uint64_t bytes) noexcept {
  live_bytes_ += bytes;
  ++live_blocks_;
}

void StairBuilder::remove(std::uint64_t bytes) noexcept {
  live_bytes_ = sub_sat(live_bytes_, bytes);
  live_blocks_ -= std::min<std::uint64_t>(1, live_blocks_);
}

void StairBuilder::withdraw(std::uint64_t bytes, Time born) {
  remove(bytes);
  gone_.push_back({bytes, born});
  for (Staircase::Stair& stair : staircase_.stairs) {
    if (stair.time <= born) continue;
    stair.bytes = sub_sat(stair.bytes, bytes);
    stair.blocks = sub_sat(stair.blocks, 1);
  }
  drop_level_stairs(staircase_.stairs);
}

bool StairBuilder::allocate(std::uint64_t bytes, Time time, std::uint64_t step, OriginId origin) {
  std::vector<Staircase::Stair>& stairs = staircase_.stairs;
  staircase_.longest_life = std::max(staircase_.longest_life, std::exchange(ended_life_, 0));
  if (staircase_.origins.size() > 1) note_newest(origin, time);
  note_blocks();
  note_gone_blocks();

  const bool rises = stairs.empty() || live_bytes_ > stairs.back().bytes;
  if (rises) {
    if (stairs.size() == max_stairs) thin_out();
    const Staircase::Stair below = stairs.empty() ? Staircase::Stair{} : stairs.back();
    const bool is_new_step = std::exchange(step_of_top_, step) != step || stairs.empty();
    stairs.push_back({.bytes = live_bytes_,
                      .blocks = live_blocks_,
                      .kept_bytes = live_bytes_,
                      .kept_blocks = live_blocks_,
                      .allocation = staircase_.allocations,
                      .time = time,
                      .rank = below.rank + 1,
                      .steps = below.steps + (is_new_step ? 1 : 0)});
  } else if (live_bytes_ < stairs.back().bytes) {
    lower_to_present();
  }
  ++staircase_.allocations;
  add(bytes);
  return rises;
}

void StairBuilder::note_newest(OriginId origin, Time time) {
  if (!newest_.contains(origin)) {
    blocks_at_last_arrival_ = live_blocks_;
    if (newest_.size() == max_threads) return;
  }
  longest_temporary_ = std::max(longest_temporary_, std::exchange(newest_[origin], {.born = time}).life);
}

void StairBuilder::note_blocks() {
  if (live_blocks_ > most_blocks_) {
    most_blocks_ = live_blocks_;
    staircase_.most_blocks_since = staircase_.allocations;
  }
  staircase_.deepest_fall = std::max(staircase_.deepest_fall, most_blocks_ - live_blocks_);
}

void StairBuilder::note_gone_blocks() {
  std::vector<Staircase::Stair>& stairs = staircase_.stairs;
  for (const auto& [bytes, born] : gone_) {
    for (auto stair = stairs.rbegin(); stair != stairs.rend() && stair->time > born; ++stair) {
      stair->kept_bytes = sub_sat(stair->kept_bytes, bytes);
      stair->kept_blocks = sub_sat(stair->kept_blocks, 1);
    }
  }
  gone_.clear();
}

// The level has been at least the present one ever since the lowest of the stairs that go, so that stair is kept.
void StairBuilder::lower_to_present() {
  std::vector<Staircase::Stair>& stairs = staircase_.stairs;
  auto lost = std::ranges::upper_bound(stairs, live_bytes_, {}, &Staircase::Stair::bytes);
  staircase_.longest_life = std::max(staircase_.longest_life, staircase_.allocations - lost->allocation);
  if (lost == stairs.begin() || std::prev(lost)->bytes < live_bytes_) {
    lost->bytes = live_bytes_;
    lost->blocks = live_blocks_;
    ++lost;
  }
  stairs.erase(lost, stairs.end());
}

void StairBuilder::free(std::uint64_t bytes, Time born, OriginId origin) {
  remove(bytes);
  const std::vector<Staircase::Stair>& stairs = staircase_.stairs;
  if (!stairs.empty() && born < stairs.back().time) gone_.push_back({bytes, born});
  // Only a block that is part of an earlier level shows that the path recycles what it keeps, as a ring buffer does.
  if (stairs.size() < 3 || born >= stairs[stairs.size() - 3].time) return;
  // The search stops short of the end, as a damaged checkpoint's ages may leave the times out of order.
  const auto above = std::ranges::upper_bound(stairs.begin(), stairs.end() - 3, born, {}, &Staircase::Stair::time);
  const std::uint64_t life = stairs.back().allocation - above->allocation;
  if (const auto newest = newest_.find(origin); newest != newest_.end() && newest->second.born == born) {
    newest->second = {born, life, staircase_.allocations};
  } else {
    ended_life_ = std::max(ended_life_, life);
  }
}

Staircase StairBuilder::result() const {
  Staircase result = staircase_;
  // Threads that each hold a few blocks make a staircase too, as they arrive.
  const std::uint64_t of_threads = std::max(2 * blocks_at_last_arrival_, (min_stairs - 1) * newest_.size());
  if (result.stairs.back().blocks <= of_threads)
    result.longest_life = std::max(result.longest_life, longest_temporary_);
  for (const auto& [origin, newest] : newest_) {
    if (newest.ended_at < result.allocations) result.longest_life = std::max(result.longest_life, newest.life);
  }
  return result;
}

void StairBuilder::thin_out() {
  std::vector<Staircase::Stair>& stairs = staircase_.stairs;
  const std::uint64_t spacing = ((stairs.back().allocation - stairs.front().allocation) / (max_stairs * 3 / 4)) + 1;
  auto kept = stairs.begin();
  for (auto stair = std::next(kept); stair != stairs.end(); ++stair) {
    if (stair->allocation - kept->allocation >= spacing || std::next(stair) == stairs.end()) *++kept = *stair;
  }
  stairs.erase(std::next(kept), stairs.end());
}

}  // namespace tidemark::recording
