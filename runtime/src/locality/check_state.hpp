#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <source_location>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "tidemark/checks.hpp"
#include "tidemark/events/buffer_reporter.hpp"
#include "tidemark/limit_notice.hpp"
#include "tidemark/memory_stats.hpp"

namespace tidemark::detail {

/// One runtime's settings for the locality and finiteness checks, and its counts of verdicts by line. Thread-safe; its
/// lock is taken last of all.
class CheckState {
 public:
  /// Reads the variables, and throws InvalidInput for a bad one.
  CheckState();

  /// Counts a verdict at a file and line. `where` is the same location, for recordings.
  void count(std::string_view file, std::uint32_t line, Locality verdict, Label label, std::source_location where = {});
  /// The lines that have been checked, those with the most unusable verdicts first.
  std::vector<LocalitySite> sites() const;
  void add_samples(std::vector<Sample>& samples) const;
  /// Reports the running total of `verdict` at `where`, which must have been counted.
  void report_total(std::source_location where, Locality verdict, const events::BufferReporter& reporter);
  void report_totals(const events::BufferReporter& reporter) const;

  std::atomic<LocalityMode> locality_mode;
  std::atomic<bool> finite;

 private:
  struct Site : LocalitySite {
    std::source_location first;  ///< the first location seen on this line; only recordings read it

    events::CheckTotal total(Locality verdict) const;
  };

  Site& site_for(std::string_view file, std::uint32_t line, std::source_location where);

  mutable std::mutex mutex_;
  // The file's name is copied, as the library that it came from may be unloaded.
  std::map<std::tuple<std::uint32_t, std::string>, Site, std::less<>> sites_;
  LimitNotice sites_full_;
};

}  // namespace tidemark::detail
