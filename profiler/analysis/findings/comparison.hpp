#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "analysis/findings/summary.hpp"

namespace tidemark::command {

/// One of them may be missing.
template <class Figures>
struct Both {
  std::string name;
  std::optional<Figures> before;
  std::optional<Figures> after;
};

/// Two recordings side by side. Each list has its largest change first, whichever way it goes.
struct Comparison {
  Comparison(const Summary& before, const Summary& after);

  std::vector<recording::Owner> peak_owners;  ///< what each has gained, at the peak of the fullest device
  std::vector<recording::Owner> leak_owners;
  std::vector<Both<CacheStats>> caches;  ///< summed over devices, as the two may have run on different ones
  std::vector<Both<CallStats>> calls;
};

}  // namespace tidemark::command
