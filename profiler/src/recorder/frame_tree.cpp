#include <array>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "tidemark/events/provenance.hpp"
#include "tidemark/limit_notice.hpp"

#include "base/locks.hpp"
#include "base/text.hpp"

namespace tidemark::events {
namespace {

constexpr std::size_t max_frame_text_bytes = 1024;
/// The last part of the tree is kept for stacks of one frame, so that a new line of the user's can still be named.
constexpr std::size_t max_deep_paths = max_frame_paths - (max_frame_paths / 8);

// A node is written once, under table_mutex, before its path is handed out.
constinit std::array<FrameNode, max_frame_paths + 1> frame_nodes{};
constinit LimitNotice frame_tree_full;

/// Guarded by table_mutex.
struct FrameIndex {
  using Key = std::tuple<FramePath, std::uint32_t, std::string_view, std::string_view>;

  std::string_view keep(std::string_view text) { return *texts.emplace(text).first; }
  FrameInfo keep(const FrameInfo& frame) {
    return {keep(frame.file), keep(frame.function), frame.line, frame.is_users};
  }

  /// 0 if there is no room.
  FramePath find_or_add(FramePath caller, FrameInfo frame) {
    if (const auto known = paths.find({caller, frame.line, frame.file, frame.function}); known != paths.end()) {
      return known->second;
    }
    if (paths.size() >= (caller == FramePath{} ? max_frame_paths : max_deep_paths)) return {};
    frame = keep(frame);
    const FramePath path{static_cast<std::uint32_t>(paths.size() + 1)};
    frame_nodes.at(static_cast<std::size_t>(path)) = {frame, caller, frame.is_users ? path : frame_node(caller).users};
    return paths[{caller, frame.line, frame.file, frame.function}] = path;
  }

  FramePath extend(FramePath caller, const FrameInfo& frame) {
    if (const FramePath path = find_or_add(caller, frame); path != FramePath{}) return path;
    return frame.is_users ? find_or_add({}, frame) : caller;
  }

  std::set<std::string, std::less<>> texts;
  std::map<Key, FramePath> paths;
  std::map<std::pair<std::string_view, std::uint32_t>, std::vector<FrameInfo>> generated_lines;
};
auto& frame_index = *new FrameIndex;

FrameInfo within_limits(FrameInfo frame) {
  frame.file = cut(frame.file, max_frame_text_bytes);
  frame.function = cut(frame.function, max_frame_text_bytes);
  return frame;
}

}  // namespace

const FrameNode& frame_node(FramePath path) noexcept { return frame_nodes[static_cast<std::size_t>(path)]; }

FramePath extend_frames(FramePath caller, const FrameInfo& frame) {
  std::unique_lock lock{table_mutex};
  FramePath path = frame_index.extend(caller, within_limits(frame));
  if (const auto generated = frame_index.generated_lines.find({frame.file, frame.line});
      generated != frame_index.generated_lines.end()) {
    for (const FrameInfo& source : generated->second) path = frame_index.extend(path, source);
  }
  const bool is_full = frame_index.paths.size() >= max_deep_paths;
  lock.unlock();
  if (is_full) frame_tree_full.send(max_deep_paths, "Python frames", "new stacks keep only the program's own line");
  return path;
}

void map_generated_line(std::string_view file, std::uint32_t line, std::span<const FrameInfo> source) {
  const std::scoped_lock lock{table_mutex};
  if (frame_index.generated_lines.size() == max_frame_paths) return;
  std::vector<FrameInfo>& frames = frame_index.generated_lines[{frame_index.keep(file), line}];
  frames.clear();
  for (const FrameInfo& frame : source) frames.push_back(frame_index.keep(within_limits(frame)));
}

}  // namespace tidemark::events
