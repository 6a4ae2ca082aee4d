#include "frameworks/attribution/backward_stacks.hpp"

#include <algorithm>
#include <bit>
#include <vector>

#include "base/hash.hpp"

namespace tidemark::frameworks::attribution {
namespace {

using events::frame_node;
using events::FrameInfo;
using events::FramePath;

constexpr int path_bits = std::bit_width(events::max_frame_paths);
constexpr int joined_bits = path_bits + 1;
static_assert((2 * path_bits) + joined_bits <= 64);

/// The frames that a pass has called, the outermost first. A pass may run on the thread that started it, under the
/// frames that led to `backward()`, and those are left out.
std::vector<FrameInfo> frames_inside_pass(FramePath own) {
  std::vector<FrameInfo> frames;
  for (; own != FramePath{} && frame_node(own).info.function != "_engine_run_backward"; own = frame_node(own).caller) {
    frames.push_back(frame_node(own).info);
  }
  std::ranges::reverse(frames);
  return frames;
}

/// How many frames `path` has after `start`. A full tree may have dropped some, and then it is taken to be one.
std::size_t frames_added(FramePath start, FramePath path) {
  std::size_t count = 0;
  for (; path != start && path != FramePath{}; path = frame_node(path).caller) ++count;
  return path == start ? std::max<std::size_t>(count, 1) : 1;
}

[[gnu::noinline]] BackwardStacks::Joined join_afresh(FramePath forward, FramePath own) {
  const std::vector<FrameInfo> frames = frames_inside_pass(own);
  FramePath path = events::extend_frames(forward, BackwardStacks::marker);
  // A line of generated code brings its source's frames with it, and `frames` has those already.
  for (std::size_t next = 0; next < frames.size();) {
    const FramePath caller = path;
    path = events::extend_frames(caller, frames[next]);
    next += frames_added(caller, path);
  }
  return {path, std::ranges::count(frames, "_call_impl", &FrameInfo::function) != 0};
}

}  // namespace

BackwardStacks::Joined BackwardStacks::join(FramePath forward, FramePath own) {
  const std::uint64_t key = (events::word_of(forward) << path_bits) | events::word_of(own);
  std::atomic<std::uint64_t>& slot = cache_[events::hash_of(key) % cache_.size()];
  if (const std::uint64_t word = slot.load(std::memory_order_acquire); word != 0 && word >> joined_bits == key) {
    const auto joined = static_cast<std::uint32_t>(word % (std::uint64_t{1} << joined_bits));
    return {FramePath{joined >> 1U}, (joined & 1U) != 0};
  }
  const Joined joined = join_afresh(forward, own);
  slot.store((key << joined_bits) | (events::word_of(joined.frames) << 1U) | (joined.calls_module ? 1U : 0U),
             std::memory_order_release);
  return joined;
}

}  // namespace tidemark::frameworks::attribution
