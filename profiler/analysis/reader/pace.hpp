#pragma once

#include <cstdint>
#include <optional>

namespace tidemark::recording {

/// How often a call path allocates, beside another path that counts the repetitions of the loop around it. A leak keeps
/// its pace, and a cache's misses do not.
class Pace {
 public:
  /// How many allocations each of the two has made by some moment.
  struct Count {
    std::uint64_t own = 0;
    std::uint64_t loop = 0;
  };

  /// The path must have allocated by then.
  explicit Pace(Count start) : start_{start}, last_{start} {}

  /// Just before each of the path's later allocations.
  void note(Count now);

  /// Whether the loop has gone on without the path, for longer than any pause explains.
  bool has_stopped(Count now) const;
  /// Whether it is far slower than at the start, and that was no mere burst, as of a server's first requests.
  bool has_become_rare(Count now) const;
  /// Whether each part of its allocations is rarer than the one before, as with a cache that is nearly full.
  bool keeps_slowing(Count now) const;

 private:
  bool has_long_tail(Count now) const;

  Count start_;
  Count last_;
  std::uint64_t longest_gap_ = 0;  ///< in the loop's count
  // The last two moments at which the path's count was a power of two. So `early_` ends a quarter to a half of its
  // allocations, and `middle_` twice as many.
  std::optional<Count> early_;
  std::optional<Count> middle_;
};

}  // namespace tidemark::recording
