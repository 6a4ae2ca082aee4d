#pragma once

#include <cstddef>
#include <cstdint>
#include <iterator>
#include <limits>
#include <map>

namespace tidemark::test {

struct Interval {
  std::uint64_t begin = 0;
  std::uint64_t end = std::numeric_limits<std::uint64_t>::max();

  std::uint64_t size() const { return end - begin; }
};

/// A value for every address, at first `T{}`. It costs one entry for each stretch of equal values, however long.
template <class T>
class IntervalMap {
 public:
  /// Calls `look(Interval, const T&)` for each stretch of `interval`, in order.
  template <class Look>
  void visit(Interval interval, Look look) const {
    auto next = starts_.upper_bound(interval.begin);
    for (std::uint64_t begin = interval.begin; begin < interval.end;) {
      const bool is_last = next == starts_.end() || next->first >= interval.end;
      const std::uint64_t end = is_last ? interval.end : next->first;
      look(Interval{begin, end}, std::prev(next)->second);
      if (!is_last) ++next;
      begin = end;
    }
  }

  /// Calls `change(T&)` for each stretch of `interval`, in order.
  template <class Change>
  void update(Interval interval, Change change) {
    const auto first = split(interval.begin);
    const auto last = split(interval.end);
    for (auto stretch = first; stretch != last; ++stretch) change(stretch->second);

    const auto stop = std::next(last);
    for (auto stretch = first; stretch != stop;) {
      const bool repeats = stretch != starts_.begin() && std::prev(stretch)->second == stretch->second;
      stretch = repeats ? starts_.erase(stretch) : std::next(stretch);
    }
  }

  void assign(Interval interval, const T& value) {
    update(interval, [&](T& old) { old = value; });
  }

  const T& at(std::uint64_t address) const { return std::prev(starts_.upper_bound(address))->second; }
  std::size_t stretches() const { return starts_.size(); }

 private:
  auto split(std::uint64_t address) { return starts_.try_emplace(address, at(address)).first; }

  std::map<std::uint64_t, T> starts_{{0, T{}}};  ///< each value holds up to the next key
};

}  // namespace tidemark::test
