#include "analysis/reader/shares.hpp"

#include <algorithm>
#include <array>
#include <functional>
#include <utility>

#include "tidemark/label.hpp"

#include "analysis/reader/line_layers.hpp"
#include "base/hash.hpp"

namespace tidemark::recording {

std::size_t Shares::KeyHash::operator()(GroupKey key) const noexcept {
  return events::WordHash{}(static_cast<std::uint64_t>(key));
}

GroupKey Shares::key_of(const Origin& origin) const noexcept {
  if (grouping_ == Grouping::label) return static_cast<GroupKey>(origin.label);
  if (grouping_ == Grouping::category) return static_cast<GroupKey>(origin.category);
  if (origin.file == TextId{}) return static_cast<GroupKey>(origin.stack);
  return GroupKey{(static_cast<std::uint64_t>(origin.file) << 32) | origin.line};
}

NamedGroup Shares::group_of(const Origin& origin, const HeapModel& model) const {
  NamedGroup group{.key = key_of(origin), .origin = origin.id};
  if (grouping_ == Grouping::label) {
    group.name = model.text(origin.label).substr(0, Label::max_bytes);
  } else if (grouping_ == Grouping::category) {
    group.name = to_string(origin.category);
  } else if (origin.file != TextId{}) {
    name_by_line(group, model);
  } else {
    group.awaits_name = origin.stack != StackId{};
  }
  return group;
}

Shares::TopGroup* Shares::find(GroupKey key) noexcept {
  const auto found = std::ranges::find(top_keys_, key);
  return found == top_keys_.end() ? nullptr : &top_groups_[static_cast<std::size_t>(found - top_keys_.begin())];
}

void Shares::set(TopGroup& top, std::uint64_t bytes) const noexcept {
  if (std::exchange(top.saved_for, marks_) != marks_) top.saved = top.bytes;
  top.bytes = bytes;
  top.peak = std::max(top.peak, bytes);
}

void Shares::add(const Origin& origin, std::uint64_t bytes, const HeapModel& model) {
  const GroupKey key = key_of(origin);
  if (TopGroup* const top = find(key)) {
    set(*top, top->bytes + bytes);
  } else if (const std::uint64_t held = other_groups_[key] += bytes; held > threshold_) {
    promote_if_larger(origin, held, model);
  }
}

void Shares::promote_if_larger(const Origin& origin, std::uint64_t bytes, const HeapModel& model) {
  if (top_groups_.size() == max_top_groups) {
    const auto least = std::ranges::min_element(top_groups_, {}, &TopGroup::peak);
    threshold_ = least->peak;
    if (bytes <= threshold_) return;
    if (least->bytes != 0) other_groups_[least->group.key] = least->bytes;
    std::erase(top_keys_, least->group.key);
    top_groups_.erase(least);
  }
  top_groups_.push_back({.group = group_of(origin, model), .bytes = bytes, .peak = bytes, .saved_for = marks_});
  top_keys_.push_back(key_of(origin));
  other_groups_.erase(top_keys_.back());
}

void Shares::subtract(const Origin& origin, std::uint64_t bytes) {
  const GroupKey key = key_of(origin);
  if (TopGroup* const top = find(key)) {
    set(*top, top->bytes - bytes);
  } else if (std::uint64_t& held = other_groups_[key]; held > bytes) {
    held -= bytes;
  } else {
    other_groups_.erase(key);
  }
}

void Shares::subtract_all() {
  for (TopGroup& top : top_groups_) set(top, 0);
  other_groups_ = {};
}

std::vector<Share> Shares::shares(bool marked) const {
  std::vector<Share> result;
  result.reserve(top_groups_.size());
  for (const TopGroup& top : top_groups_) {
    const std::uint64_t bytes = marked && top.saved_for == marks_ ? top.saved : top.bytes;
    if (bytes != 0) result.push_back({top.group.key, bytes});
  }
  return result;
}

std::vector<Share> Shares::now() const { return shares(false); }

std::vector<Share> Shares::at_mark() const { return shares(true); }

std::vector<NamedGroup> Shares::greatest(std::size_t count) const {
  std::vector<const TopGroup*> ranked;
  for (const TopGroup& top : top_groups_) {
    ranked.insert(std::ranges::upper_bound(ranked, top.peak, std::greater{}, &TopGroup::peak), &top);
  }
  ranked.resize(std::min(count, ranked.size()));
  std::vector<NamedGroup> result;
  result.reserve(ranked.size());
  for (const TopGroup* top : ranked) result.push_back(top->group);
  if (grouping_ == Grouping::category) {
    // What changes least lies lowest, where it does not make the layers above it ragged.
    using enum Category;
    static constexpr std::array order{parameters, optimizer, workspaces, graph_pools, gradients, activations, other};
    std::ranges::sort(
        result, {}, [](const NamedGroup& group) { return std::ranges::find(order, static_cast<Category>(group.key)); });
  }
  return result;
}

}  // namespace tidemark::recording
