#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "tidemark/checks.hpp"
#include "tidemark/memory_stats.hpp"

namespace tidemark::detail {

/// One runtime's settings for checks, and what they have found. Thread-safe; no other lock is taken under its own.
class CheckState {
 public:
  /// Reads the variables, and throws InvalidInput for a bad one.
  CheckState();

  void count(std::string_view file, std::uint32_t line, Locality verdict, Label label);
  /// The one with the most unusable verdicts first.
  std::vector<LocalitySite> sites() const;
  void add_samples(std::vector<Sample>& samples) const;

  std::atomic<LocalityMode> locality_mode;
  std::atomic<bool> finite;

 private:
  LocalitySite& site_for(std::string_view file, std::uint32_t line);

  mutable std::mutex mutex_;
  // The file's name is copied, as the library that it came from may be unloaded.
  std::map<std::tuple<std::uint32_t, std::string>, LocalitySite, std::less<>> sites_;
};

}  // namespace tidemark::detail
