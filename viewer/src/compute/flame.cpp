#include "compute/flame.hpp"

#include <algorithm>
#include <utility>

namespace tidemark::viewer {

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
               const ColourKey& labels, LibraryFrames library_frames) {
  const Inventory& inventory = *listing.inventory;
  std::vector<recording::Holding> holdings(inventory.origins.size());
  for (std::size_t index = 0; index < inventory.blocks; ++index) {
    const Inventory::Item& item = inventory.items[index];
    if (item.pending || listing.row_of_item[index] == Inventory::none) continue;
    recording::Holding& holding = holdings[item.origin];
    holding = {inventory.origins[item.origin].id, holding.bytes + item.bytes, holding.blocks + 1};
  }
  std::erase_if(holdings, [](const recording::Holding& holding) { return holding.blocks == 0; });

  Flame flame;
  for (auto& raw : recording::flame_graph(model, std::move(holdings), resolver, library_frames).nodes) {
    Flame::Node& node = flame.nodes.emplace_back(Flame::Node{std::move(raw)});
    for (std::string* text : {&node.name, &node.path, &node.source}) *text = printable(*text);
    if (node.kind == recording::FlameGraph::Kind::label) node.role = labels.of(node.name);
    if (node.kind == recording::FlameGraph::Kind::category) node.role = category_role(node.name);
  }
  return flame;
}

std::vector<StackLine> stack_lines(const HeapModel& model, recording::StackResolver& resolver,
                                   recording::OriginId origin) {
  std::vector<StackLine> lines;
  for (const recording::Frame& frame : resolver.resolve(model, origin)) {
    const std::string place = recording::short_place({.file = frame.file, .line = frame.line});
    lines.push_back({printable(frame.function), frame.file.empty() ? "" : printable(place), printable(frame.source)});
  }
  return lines;
}

}  // namespace tidemark::viewer
