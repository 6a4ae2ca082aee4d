#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "session/messages.hpp"

namespace tidemark::launcher {

/// One process's part in a scrape.
struct ProcessMetrics {
  std::uint32_t process = 0;
  std::optional<std::uint32_t> rank;
  /// From 1, and different for each running process of one rank. Unlike its id it is used again, so a job that starts
  /// processes for weeks does not make new series for weeks.
  std::size_t ordinal = 0;
  bool is_up = false;                           ///< whether it answered the last request in time
  std::shared_ptr<const run::Metrics> metrics;  ///< its latest answer, or null
};

/// Every process's series, labelled, in one family for each metric; and the launcher's own.
run::Metrics merge(const std::vector<ProcessMetrics>& shares);

}  // namespace tidemark::launcher
