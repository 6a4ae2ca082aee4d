#include "tidemark/recording/finding.hpp"

#include <algorithm>
#include <iterator>
#include <tuple>

namespace tidemark::recording {

bool ranks_before(const Finding& one, const Finding& other) noexcept {
  if (one.kind->tier != other.kind->tier) return one.kind->tier < other.kind->tier;
  if (one.share != other.share) return one.share > other.share;
  // Kinds are elements of one array, so their addresses are in its order.
  if (one.kind != other.kind) return one.kind < other.kind;
  return std::tie(one.bytes, one.count) > std::tie(other.bytes, other.count);
}

std::vector<Finding> detect_findings(const Summary& summary) {
  std::vector<Finding> ranked;
  for (const FindingKind& kind : finding_kinds()) {
    std::vector<Finding> found = kind.detect(summary);
    for (Finding& finding : found) finding.kind = &kind;
    std::ranges::stable_sort(found, ranks_before);
    if (found.size() > max_findings_per_kind) {
      const std::size_t omitted = found.size() - max_findings_per_kind;
      found.resize(max_findings_per_kind);
      found.back().omitted = omitted;
    }
    std::ranges::move(found, std::back_inserter(ranked));
  }
  std::ranges::stable_sort(ranked, ranks_before);
  return ranked;
}

}  // namespace tidemark::recording
