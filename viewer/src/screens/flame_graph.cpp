#include "screens/flame_graph.hpp"

#include <algorithm>
#include <cmath>

#include "widgets/shapes.hpp"

namespace tidemark::viewer {
namespace {

struct PlacedNode {
  std::uint32_t node = 0;
  std::size_t parent = 0;  ///< among those placed
  std::size_t depth = 0;
  float left = 0;
  float right = 0;
};

/// The path across the whole width, and what lies under its end, down to the nodes that are too thin to see.
std::vector<PlacedNode> place_nodes(const Flame& flame, const std::vector<std::uint32_t>& path, const Box& box) {
  std::vector<PlacedNode> placed;
  placed.reserve(path.size());
  for (const std::uint32_t node : path) placed.push_back({node, placed.size() - 1, placed.size(), box.left, box.right});
  const float thinnest = px(3);
  for (std::size_t index = placed.size() - 1; index < placed.size(); ++index) {
    const PlacedNode parent = placed[index];
    float left = parent.left;
    for (const std::uint32_t child : flame.nodes[parent.node].children) {
      const double share = share_of(flame.nodes[child].bytes, flame.nodes[parent.node].bytes);
      const float width = (parent.right - parent.left) * static_cast<float>(share);
      if (width < thinnest) break;
      placed.push_back({child, index, parent.depth + 1, left, left + width});
      left += width;
    }
  }
  return placed;
}

void draw_node(const Box& box, const Flame& flame, const Flame::Node& node) {
  const bool is_leaf = node.role != ColourRole::free;
  const bool hovered = hovering(box);
  const bool is_users = node.kind == recording::FlameGraph::Kind::users_frame;
  const Colour frame = hovered ? palette::hovered : (is_users ? palette::selected : palette::raised);
  fill(box, is_leaf ? colour_of(node.role) : frame);
  if (box.width() > px(34)) {
    Box inside = box.inset(px(5), 0);
    const TextStyle style{text_colour_on(node.role), Face::small};
    const std::string size = format_size(node.bytes);
    const bool roomy = inside.width() > width_of(node.name, Face::small) + width_of(size, Face::small) + px(12);
    const Box end = inside.take_right(roomy ? width_of(size, Face::small) : 0);
    if (!node.source.empty() && inside.width() > width_of(node.name, Face::small) + px(80)) {
      write_left(inside, node.name, style);
      write_plain(inside, node.source, {palette::accent, Face::small});
    } else {
      write(inside, node.name, style);
    }
    if (roomy) write(end, size, style);
  }
  if (!hovered) return;
  show_tooltip(node.name, std::vector<Fact>{{"Live", format_size(node.bytes) + " in " + counted(node.blocks, "block")},
                                            {"Share", format_share(share_of(node.bytes, flame.nodes[0].bytes))},
                                            {"Line", node.path, style::place},
                                            {"Source", node.source, style::code}});
}

}  // namespace

void FlameGraph::draw(const Box& box, const Flame& flame) {
  Scroller scroller{"flame", box};
  const Box top = scroller.rest;
  const std::vector<PlacedNode> placed = place_nodes(flame, flame.follow(focus_), top);
  const float height = px(22);
  scroller.rest.take_top(height * static_cast<float>(placed.back().depth + 1));

  for (std::size_t index = 0; index < placed.size(); ++index) {
    const PlacedNode& one = placed[index];
    const float y = top.top + height * static_cast<float>(one.depth);
    const Box bar{std::round(one.left), y, std::round(one.right) - px(1), y + height - px(1)};
    if (!ImGui::IsRectVisible(bar.min(), bar.max())) continue;
    draw_node(bar, flame, flame.nodes[one.node]);
    if (!hovering(bar) || !ImGui::IsMouseClicked(ImGuiMouseButton_Left)) continue;
    focus_.clear();
    for (std::size_t up = index; up != 0; up = placed[up].parent) focus_.push_back(flame.nodes[placed[up].node].name);
    std::ranges::reverse(focus_);
  }
}

}  // namespace tidemark::viewer
