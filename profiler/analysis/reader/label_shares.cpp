#include "analysis/reader/label_shares.hpp"

#include <algorithm>
#include <functional>
#include <utility>

#include "tidemark/label.hpp"

namespace tidemark::recording {

LabelShares::Leader* LabelShares::find(TextId label) noexcept {
  for (Leader& leader : leaders_) {
    if (leader.label.id == label) return &leader;
  }
  return nullptr;
}

void LabelShares::set(Leader& leader, std::uint64_t bytes) const noexcept {
  if (std::exchange(leader.saved_for, marks_) != marks_) leader.saved = leader.bytes;
  leader.bytes = bytes;
  leader.peak = std::max(leader.peak, bytes);
}

void LabelShares::add(TextId label, std::uint64_t bytes, const HeapModel& model) {
  if (bytes == 0) return;
  if (Leader* const leader = find(label)) {
    set(*leader, leader->bytes + bytes);
  } else if (const std::uint64_t held = followers_[label] += bytes; held > bar_) {
    challenge(label, held, model);
  }
}

void LabelShares::challenge(TextId label, std::uint64_t bytes, const HeapModel& model) {
  if (leaders_.size() == max_leaders) {
    const auto least = std::ranges::min_element(leaders_, {}, &Leader::peak);
    bar_ = least->peak;
    if (bytes <= bar_) return;
    if (least->bytes != 0) followers_[least->label.id] = least->bytes;
    leaders_.erase(least);
  }
  followers_.erase(label);
  leaders_.push_back({.label = {label, std::string{model.text(label).substr(0, Label::max_bytes)}},
                      .bytes = bytes,
                      .peak = bytes,
                      .saved_for = marks_});
}

void LabelShares::subtract(TextId label, std::uint64_t bytes) {
  if (bytes == 0) return;
  if (Leader* const leader = find(label)) {
    set(*leader, leader->bytes - bytes);
  } else if (followers_[label] > bytes) {
    followers_[label] -= bytes;
  } else {
    followers_.erase(label);
  }
}

void LabelShares::subtract_all() {
  for (Leader& leader : leaders_) set(leader, 0);
  followers_ = {};
}

std::vector<LabelShare> LabelShares::shares(bool marked) const {
  std::vector<LabelShare> result;
  result.reserve(leaders_.size());
  for (const Leader& leader : leaders_) {
    const std::uint64_t bytes = marked && leader.saved_for == marks_ ? leader.saved : leader.bytes;
    if (bytes != 0) result.push_back({leader.label.id, bytes});
  }
  return result;
}

std::vector<LabelShare> LabelShares::now() const { return shares(false); }

std::vector<LabelShare> LabelShares::at_mark() const { return shares(true); }

std::vector<NamedLabel> LabelShares::greatest(std::size_t count) const {
  std::vector<const Leader*> ranked;
  for (const Leader& leader : leaders_) {
    ranked.insert(std::ranges::upper_bound(ranked, leader.peak, std::greater{}, &Leader::peak), &leader);
  }
  ranked.resize(std::min(count, ranked.size()));
  std::vector<NamedLabel> result;
  result.reserve(ranked.size());
  for (const Leader* leader : ranked) result.push_back(leader->label);
  return result;
}

}  // namespace tidemark::recording
