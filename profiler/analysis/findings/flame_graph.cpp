#include "tidemark/recording/flame_graph.hpp"

#include <algorithm>
#include <functional>
#include <map>
#include <ranges>
#include <string_view>
#include <tuple>
#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace tidemark::recording {
namespace {

using FlameNode = FlameGraph::Node;

/// "torch" for a file in that installed package, and otherwise the file's own name.
std::string_view package_of(const Frame& frame) {
  std::string_view file = frame.file;
  constexpr std::string_view installed = "-packages/";  // site- or dist-
  if (const std::size_t found = file.rfind(installed); found != std::string_view::npos) {
    file.remove_prefix(found + installed.size());
    return file.substr(0, file.find('/'));
  }
  return file.empty() ? "native code" : file.substr(file.rfind('/') + 1);
}

FlameNode folded_node(std::span<const Frame> frames) {
  constexpr std::size_t most_named = 3;
  std::vector<std::string_view> packages;
  for (const Frame& frame : frames) {
    const std::string_view package = package_of(frame);
    if (packages.size() < most_named && std::ranges::count(packages, package) == 0) packages.push_back(package);
  }
  return {.name = fmt::format("[{}]", fmt::join(packages, ", "))};
}

FlameNode frame_node(const Frame& frame) {
  FlameNode node{frame.function, frame.is_users ? FlameGraph::Kind::users_frame : FlameGraph::Kind::frame};
  if (frame.file.empty()) return node;
  const std::string place = short_place({.file = frame.file, .line = frame.line});
  node.name = frame.function.empty() ? place : fmt::format("{} ({})", frame.function, place);
  node.path = fmt::format("{}:{}", frame.file, frame.line);
  node.source = frame.source;
  return node;
}

std::vector<Frame> outermost_first(const HeapModel& model, OriginId origin, StackResolver& resolver) {
  std::vector<Frame> frames = resolver.resolve(model, origin);
  // What calls a native program's main is the same everywhere.
  const auto main = std::ranges::find_if(frames, &Frame::is_main);
  if (main != frames.end() && model.origin(origin).frame == FrameId{}) frames.erase(main + 1, frames.end());
  std::ranges::reverse(frames);
  return frames;
}

/// The nodes from below the root to an origin's leaf.
std::vector<FlameNode> branch_of(const HeapModel& model, OriginId origin, StackResolver& resolver, bool may_fold) {
  const std::vector<Frame> frames = outermost_first(model, origin, resolver);
  const bool folds = may_fold && std::ranges::any_of(frames, &Frame::is_users);
  std::vector<FlameNode> branch;
  for (auto next = frames.begin(); next != frames.end();) {
    if (folds && !next->is_users) {
      const auto end = std::ranges::find_if(next, frames.end(), &Frame::is_users);
      branch.push_back(folded_node({std::exchange(next, end), end}));
    } else {
      branch.push_back(frame_node(*next++));
    }
  }

  const Site site = site_of(model, origin);
  if (frames.empty()) {
    for (const auto scope : std::views::split(site.scopes, '/')) branch.push_back({{scope.begin(), scope.end()}});
  }
  const auto is_at_site = [&](const Frame& frame) { return frame.line == site.line && frame.file == site.file; };
  if (!site.file.empty() && std::ranges::none_of(frames, is_at_site)) {
    branch.push_back(frame_node({.file = site.file, .line = site.line, .source = site.source, .is_users = true}));
  }

  if (const Category category = model.origin(origin).category; category != Category::other) {
    branch.push_back({std::string{to_string(category)}, FlameGraph::Kind::category});
  } else if (!site.label.empty()) {
    branch.push_back({site.label, FlameGraph::Kind::label});
  }
  if (branch.empty()) branch.push_back({short_place(site)});
  return branch;
}

}  // namespace

FlameGraph flame_graph(const HeapModel& model, std::vector<Holding> holdings, StackResolver& resolver,
                       LibraryFrames library_frames) {
  std::vector<FlameNode> nodes{{.name = "all"}};
  std::map<std::tuple<std::uint32_t, std::string, std::string>, std::uint32_t> by_parent;
  const auto child_of = [&](std::uint32_t parent, FlameNode&& node) {
    const auto next = static_cast<std::uint32_t>(nodes.size());
    const auto [entry, is_new] = by_parent.try_emplace({parent, node.name, node.path}, next);
    if (is_new) {
      nodes[parent].children.push_back(next);
      nodes.push_back(std::move(node));
    }
    return entry->second;
  };

  std::ranges::stable_sort(holdings, std::greater{}, &Holding::bytes);
  for (std::size_t added = 0; const Holding& holding : holdings) {
    const auto count_in = [&](std::uint32_t node) {
      nodes[node].bytes += holding.bytes;
      nodes[node].blocks += holding.blocks;
      return node;
    };
    const bool has_room = std::max(added++, nodes.size()) < FlameGraph::max_size;
    std::vector<FlameNode> branch =
        has_room ? branch_of(model, holding.origin, resolver, library_frames == LibraryFrames::folded)
                 : std::vector<FlameNode>{{"smaller stacks"}};
    std::uint32_t reached = count_in(0);
    for (FlameNode& node : branch) reached = count_in(child_of(reached, std::move(node)));
  }

  for (FlameNode& node : nodes) {
    std::ranges::stable_sort(node.children, std::greater{}, [&](std::uint32_t child) { return nodes[child].bytes; });
  }
  return {std::move(nodes)};
}

}  // namespace tidemark::recording
