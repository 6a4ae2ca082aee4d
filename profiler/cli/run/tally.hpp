#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "cli/run/outcome.hpp"

namespace tidemark::launcher {

/// "rank 3", or "process 4242" if it has none.
std::string name_of(const run::Greeting& process);

/// Things to be said of processes. Ranks tend to share their faults, so what several have in common is kept once.
class Remarks {
 public:
  using Words = std::vector<std::string>;

  struct Remark {
    /// "rank 0 and 7 more"
    std::string who() const;

    Words words;
    run::Greeting first;  ///< by rank, and then by id
    std::size_t count = 0;
  };

  /// Different remarks after this many are only counted.
  static constexpr std::size_t most_kept = 8;

  void add(const Words& words, const run::Greeting& process);

  const std::vector<Remark>& kept() const { return kept_; }
  std::size_t left_out() const { return left_out_; }

 private:
  std::vector<Remark> kept_;
  std::size_t left_out_ = 0;
};

/// What a run's processes have come to. Its size is bounded, however many there were.
struct Tally {
  static constexpr std::size_t most_kept = 8;

  /// Returns the process, this or an earlier one, that now has no place among the fullest.
  std::optional<run::Greeting> add(Outcome outcome);

  std::vector<Outcome> fullest;  ///< of those that are not idle, the highest peak first
  // The rows of a fault table. They are apart so that many leaks cannot crowd out an OOM.
  Remarks faults;
  Remarks leaks;
  Remarks caveats;
  std::size_t active = 0;
  std::size_t idle = 0;
  std::size_t recordings = 0;
};

}  // namespace tidemark::launcher
