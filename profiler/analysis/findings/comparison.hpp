#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "tidemark/recording/peaks.hpp"
#include "tidemark/recording/summary.hpp"

namespace tidemark::recording {

/// One of them may be missing.
template <class Figures>
struct Both {
  std::string name;
  std::optional<Figures> before;
  std::optional<Figures> after;
};

/// What each site has more or less in `after`, the largest change first. A site is followed across edits of its file.
std::vector<Owner> owner_changes(std::vector<Owner> before, const std::vector<Owner>& after);

/// Two recordings side by side. Each list has its largest change first, whichever way it goes.
struct Comparison {
  Comparison(const Summary& before, std::span<const OwnedPeak> peaks_before, const Summary& after,
             std::span<const OwnedPeak> peaks_after);

  std::vector<Owner> peak_owners;  ///< what each has gained, at the peak of the fullest device
  std::vector<Owner> leak_owners;
  std::vector<Both<CacheStats>> caches;  ///< summed over devices, as the two may have run on different ones
  std::vector<Both<CallStats>> calls;
};

}  // namespace tidemark::recording
