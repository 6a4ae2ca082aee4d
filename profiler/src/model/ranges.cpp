#include "model/ranges.hpp"

#include <algorithm>
#include <iterator>

namespace tidemark::recording {

void Ranges::add(std::uint64_t begin, std::uint64_t end) {
  if (begin == end) return;
  remove(begin, end);
  bytes_ += end - begin;

  auto next = ends_.lower_bound(end);
  if (next != ends_.end() && next->first == end) {
    end = next->second;
    next = ends_.erase(next);
  }
  if (next != ends_.begin() && std::prev(next)->second == begin) {
    std::prev(next)->second = end;
  } else {
    ends_.emplace_hint(next, begin, end);
  }
}

void Ranges::remove(std::uint64_t begin, std::uint64_t end) {
  if (begin == end) return;
  auto range = ends_.upper_bound(begin);
  if (range != ends_.begin() && std::prev(range)->second > begin) --range;

  while (range != ends_.end() && range->first < end) {
    const auto [from, to] = *range;
    range = ends_.erase(range);
    bytes_ -= std::min(to, end) - std::max(from, begin);
    if (from < begin) ends_.emplace_hint(range, from, begin);
    if (to > end) ends_.emplace_hint(range, end, to);
  }
}

}  // namespace tidemark::recording
