#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "tidemark/recording/peaks.hpp"

#include "base/process_identity.hpp"

// The ranks of a job do the same work, so the one whose peak differs shows where to look.
namespace tidemark::recording {

/// The owners at the peak of a process's fullest device, with one for each line. Only the largest few are kept.
std::vector<Owner> lines_at_peak(std::span<const OwnedPeak> peaks);

struct RankVerdict {
  struct Outlier {
    ProcessIdentity process;
    std::uint64_t peak = 0;
    std::uint64_t others_median = 0;
    /// How many more processes are about as far out, on the same side.
    std::size_t alike = 0;
    ProcessIdentity typical;   ///< the one in the middle of the others
    std::vector<Owner> lines;  ///< what each has more or less than in `typical`, the one that explains the most first

    std::int64_t excess() const noexcept { return static_cast<std::int64_t>(peak - others_median); }
  };

  /// "rank 3 stands out: its peak of 12.0 GiB is 4.00 GiB (50%) above the median of the others; +3.90 GiB at ..."
  std::string describe() const;

  std::size_t compared = 0;
  std::uint64_t lowest = 0;
  std::uint64_t median = 0;
  std::uint64_t highest = 0;
  std::optional<Outlier> outlier;
};

/// The peaks of a job's processes. Each takes about 2 KiB, as a line that several have is kept once.
class RankPeaks {
 public:
  /// Further ones are not compared.
  static constexpr std::size_t max_processes = 16'384;

  /// `lines` are from `lines_at_peak`. A process that had no device memory, such as a launcher, is left out.
  void add(const ProcessIdentity& process, std::uint64_t peak, std::span<const Owner> lines);

  /// The highest stands out, or failing that the lowest of three or more, if it is further from the median of the
  /// others than 5% of that, than 1 MiB, and than the scatter among the others explains.
  RankVerdict verdict() const;

 private:
  struct Line {
    std::size_t site = 0;  ///< in `sites_`
    std::int64_t bytes = 0;
    std::int64_t blocks = 0;
  };
  struct Entry {
    ProcessIdentity process;
    std::uint64_t peak = 0;
    std::vector<Line> lines;
  };

  std::vector<Owner> owners_of(const Entry& entry) const;
  /// `others` are in order of their peaks.
  std::optional<RankVerdict::Outlier> outlier(const Entry& candidate, std::span<const Entry> others) const;

  std::vector<Entry> entries_;  ///< the highest peak first, and then by rank
  std::vector<Site> sites_;
  std::map<Site, std::size_t> site_numbers_;
};

}  // namespace tidemark::recording
