#include "compute/flame.hpp"

#include <algorithm>
#include <map>
#include <ranges>

namespace tidemark::viewer {
namespace {

std::vector<std::string> frames_of(const Inventory::Origin& origin, const HeapModel& model,
                                   recording::StackResolver& resolver) {
  std::vector<std::string> frames;
  for (StackLine& line : stack_lines(model, resolver, origin.stack)) frames.push_back(std::move(line.function));
  // What calls main is the same everywhere.
  if (const auto main = std::ranges::find(frames, "main"); main != frames.end()) frames.erase(main + 1, frames.end());
  std::ranges::reverse(frames);
  if (frames.empty()) {
    for (const auto scope : std::views::split(origin.site.scopes, '/')) frames.emplace_back(scope.begin(), scope.end());
  }
  frames.push_back(origin.site.place);
  return frames;
}

}  // namespace

std::vector<std::uint32_t> Flame::follow(const std::vector<std::string>& names) const {
  std::vector<std::uint32_t> path{0};
  for (const std::string& name : names) {
    const std::vector<std::uint32_t>& children = nodes[path.back()].children;
    const auto found = std::ranges::find_if(children, [&](std::uint32_t child) { return nodes[child].name == name; });
    if (found == children.end()) break;
    path.push_back(*found);
  }
  return path;
}

Flame flame_of(const Listing& listing, const HeapModel& model, recording::StackResolver& resolver,
               const ColourKey& labels) {
  const Inventory& inventory = *listing.inventory;
  struct Total {
    std::uint64_t bytes = 0;
    std::uint64_t blocks = 0;
  };
  std::vector<Total> totals(inventory.origins.size());
  for (std::size_t index = 0; index < inventory.blocks; ++index) {
    const Inventory::Item& item = inventory.items[index];
    if (item.pending || listing.row_of_item[index] == Inventory::none) continue;
    totals[item.origin].bytes += item.bytes;
    ++totals[item.origin].blocks;
  }

  Flame flame{.nodes = {{.name = "all"}}};
  std::map<std::pair<std::uint32_t, std::string>, std::uint32_t> by_parent;
  const auto child_of = [&](std::uint32_t parent, const std::string& name) {
    const auto [entry, fresh] = by_parent.try_emplace({parent, name}, static_cast<std::uint32_t>(flame.nodes.size()));
    if (fresh) {
      flame.nodes[parent].children.push_back(entry->second);
      flame.nodes.push_back({.name = name});
    }
    return entry->second;
  };

  for (std::size_t index = 0; index < totals.size(); ++index) {
    if (totals[index].blocks == 0) continue;
    const Inventory::Origin& origin = inventory.origins[index];
    std::vector<std::uint32_t> path{0};
    for (const std::string& frame : frames_of(origin, model, resolver)) path.push_back(child_of(path.back(), frame));
    path.push_back(child_of(path.back(), origin.site.label));
    flame.nodes[path.back()].role = labels.of(origin.site.label);
    for (const std::uint32_t node : path) {
      flame.nodes[node].bytes += totals[index].bytes;
      flame.nodes[node].blocks += totals[index].blocks;
    }
  }
  for (Flame::Node& node : flame.nodes) {
    std::ranges::sort(node.children, {},
                      [&](std::uint32_t child) { return std::pair{~flame.nodes[child].bytes, child}; });
  }
  return flame;
}

std::vector<StackLine> stack_lines(const HeapModel& model, recording::StackResolver& resolver,
                                   recording::StackId stack) {
  std::vector<StackLine> lines;
  if (stack == recording::StackId{}) return lines;
  for (const recording::Frame& frame : resolver.resolve(model, stack)) {
    const std::string place = recording::short_place({.file = frame.file, .line = frame.line});
    lines.push_back({printable(frame.function), frame.file.empty() ? "" : printable(place)});
  }
  return lines;
}

}  // namespace tidemark::viewer
