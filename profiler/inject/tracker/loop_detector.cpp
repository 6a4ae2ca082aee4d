#include "inject/tracker/loop_detector.hpp"

#include <algorithm>
#include <utility>

#include "tidemark/saturating.hpp"
#include "tidemark/units.hpp"

namespace tidemark::inject {
namespace {

/// A model's tensors each get a copy as it is moved, and perhaps one or two more as checkpoints are loaded over them.
constexpr std::uint64_t repeats_in_a_loop = 3;
/// Going through more tensors than this before coming back to one is what periodic checkpoints do, so it takes
/// `sweeps_per_repeat` times as many rounds to count as a loop.
constexpr std::uint64_t max_tensors_of_a_batch = 8;
constexpr std::uint64_t sweeps_per_repeat = 4;

/// Conversions range from 32 bits to 4, and from 8 bits to 32.
constexpr std::size_t max_shrinkage = 8;
constexpr std::size_t max_expansion = 4;
/// A caching allocator grows by up to this much, however small the request.
constexpr std::size_t max_segment_bytes = 32_MiB;
/// And then serves up to this many requests that are worth a finding.
constexpr std::uint64_t max_copies_per_segment = 32;

}  // namespace

bool LoopDetector::shows_a_loop(const CopyFacts& copy) {
  if (copies_++ == 0) first_ = last_ = copy;
  bytes_ += copy.bytes;
  const std::size_t growth = sub_sat(copy.device_bytes, last_.device_bytes);

  bool is_loop = is_in_every_step(copy);
  const bool is_revisit = revisits(copy.on_device != 0 ? copy.on_device : copy.on_host);
  if (copy.is_upload) {
    // Filling many buffers from one array is not a loop, but a leak that moves the temporary along does not excuse one.
    const bool is_kept =
        !is_revisit && sub_sat(copy.device_bytes, first_.device_bytes) <= 2 * bytes_ + max_segment_bytes;
    is_loop |= has_the_same_data(copy) && !is_kept;
    is_loop |= !is_explained_by_growth(copy, growth) && is_revisit;
  } else {
    is_loop |= is_from_new_memory(copy, growth) || is_revisit;
  }
  last_ = copy;
  return is_loop;
}

bool LoopDetector::is_in_every_step(const CopyFacts& copy) {
  steps_in_a_row_ = copy.steps != last_.steps ? steps_in_a_row_ + 1 : 0;
  return steps_in_a_row_ >= repeats_in_a_loop;
}

bool LoopDetector::has_the_same_data(const CopyFacts& copy) {
  const bool may_have = copy.on_host == last_.on_host && copy.bytes == last_.bytes &&
                        copy.bytes >= min_fingerprinted_bytes && copy.fingerprint != nullptr;
  const std::optional<std::uint64_t> now = may_have ? copy.fingerprint(copy.on_host, copy.bytes) : std::nullopt;
  same_data_in_a_row_ = std::exchange(last_fingerprint_, now) == now && now ? same_data_in_a_row_ + 1 : 0;
  return same_data_in_a_row_ >= repeats_in_a_loop;
}

bool LoopDetector::revisits(Address address) {
  if (visits_.size() == max_addresses && !visits_.contains(address)) {
    // Those that have come up again are the ones that may belong to a loop.
    std::erase_if(visits_, [](const auto& entry) { return entry.second.score == 0; });
    if (visits_.size() > max_addresses / 2) visits_.clear();
  }
  Visits& visits = visits_[address];
  if (const std::uint64_t before = std::exchange(visits.last_copy, copies_); before != 0) {
    visits.score += copies_ - before <= max_tensors_of_a_batch ? sweeps_per_repeat : 1;
  }
  return visits.score >= repeats_in_a_loop * sweeps_per_repeat;
}

bool LoopDetector::is_explained_by_growth(const CopyFacts& copy, std::size_t growth) {
  // Other sites may be loading other tensors of the same model meanwhile.
  const std::uint64_t uploaded = copy.uploaded_bytes - last_.uploaded_bytes;
  if (growth <= (max_expansion * (last_.bytes + uploaded)) + max_segment_bytes) {
    // Growth that comes in a few small pieces, as when a loop warms up, must not add up to excuse all that follows.
    explained_bytes_ = std::max(explained_bytes_, max_shrinkage * growth);
    excess_growth_ += growth;
  }
  excess_growth_ = sub_sat(excess_growth_, max_expansion * uploaded);
  if (excess_growth_ > 2 * max_segment_bytes) explained_bytes_ = 0;
  const bool is_explained = explained_bytes_ >= copy.bytes;
  explained_bytes_ -= std::min(explained_bytes_, copy.bytes);
  return is_explained;
}

bool LoopDetector::is_from_new_memory(const CopyFacts& copy, std::size_t growth) {
  if (copies_ - last_growth_ > max_copies_per_segment) growths_ = 0;
  if (growth > 0) {
    ++growths_;
    last_growth_ = copies_;
  }
  // Between two checkpoints, the program grows at most once as this site sees it.
  const bool is_steady = growths_ >= repeats_in_a_loop && copy.steps - last_.steps <= 1;
  return is_steady && copy.block_ticket >= first_.ticket;
}

}  // namespace tidemark::inject
