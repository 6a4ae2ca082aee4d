#include "analysis/reader/label_shares.hpp"

#include <algorithm>
#include <functional>
#include <utility>

#include "tidemark/label.hpp"

namespace tidemark::recording {

LabelShares::TopLabel* LabelShares::find(TextId label) noexcept {
  for (TopLabel& top : top_labels_) {
    if (top.label.id == label) return &top;
  }
  return nullptr;
}

void LabelShares::set(TopLabel& top, std::uint64_t bytes) const noexcept {
  if (std::exchange(top.saved_for, marks_) != marks_) top.saved = top.bytes;
  top.bytes = bytes;
  top.peak = std::max(top.peak, bytes);
}

void LabelShares::add(TextId label, std::uint64_t bytes, const HeapModel& model) {
  if (bytes == 0) return;
  if (TopLabel* const top = find(label)) {
    set(*top, top->bytes + bytes);
  } else if (const std::uint64_t held = other_labels_[label] += bytes; held > threshold_) {
    promote_if_larger(label, held, model);
  }
}

void LabelShares::promote_if_larger(TextId label, std::uint64_t bytes, const HeapModel& model) {
  if (top_labels_.size() == max_top_labels) {
    const auto least = std::ranges::min_element(top_labels_, {}, &TopLabel::peak);
    threshold_ = least->peak;
    if (bytes <= threshold_) return;
    if (least->bytes != 0) other_labels_[least->label.id] = least->bytes;
    top_labels_.erase(least);
  }
  other_labels_.erase(label);
  top_labels_.push_back({.label = {label, std::string{model.text(label).substr(0, Label::max_bytes)}},
                         .bytes = bytes,
                         .peak = bytes,
                         .saved_for = marks_});
}

void LabelShares::subtract(TextId label, std::uint64_t bytes) {
  if (bytes == 0) return;
  if (TopLabel* const top = find(label)) {
    set(*top, top->bytes - bytes);
  } else if (other_labels_[label] > bytes) {
    other_labels_[label] -= bytes;
  } else {
    other_labels_.erase(label);
  }
}

void LabelShares::subtract_all() {
  for (TopLabel& top : top_labels_) set(top, 0);
  other_labels_ = {};
}

std::vector<LabelShare> LabelShares::shares(bool marked) const {
  std::vector<LabelShare> result;
  result.reserve(top_labels_.size());
  for (const TopLabel& top : top_labels_) {
    const std::uint64_t bytes = marked && top.saved_for == marks_ ? top.saved : top.bytes;
    if (bytes != 0) result.push_back({top.label.id, bytes});
  }
  return result;
}

std::vector<LabelShare> LabelShares::now() const { return shares(false); }

std::vector<LabelShare> LabelShares::at_mark() const { return shares(true); }

std::vector<NamedLabel> LabelShares::greatest(std::size_t count) const {
  std::vector<const TopLabel*> ranked;
  for (const TopLabel& top : top_labels_) {
    ranked.insert(std::ranges::upper_bound(ranked, top.peak, std::greater{}, &TopLabel::peak), &top);
  }
  ranked.resize(std::min(count, ranked.size()));
  std::vector<NamedLabel> result;
  result.reserve(ranked.size());
  for (const TopLabel* top : ranked) result.push_back(top->label);
  return result;
}

}  // namespace tidemark::recording
