#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "compute/format.hpp"

namespace tidemark::viewer {

/// In seconds.
struct Timing {
  double total = 0;
  double mean = 0;
  double median = 0;
  double p99 = 0;
  double maximum = 0;
  std::vector<std::uint64_t> histogram;  ///< as in CallStats
};

struct CallRow {
  enum Column : std::uint8_t {
    by_name,
    by_count,
    by_errors,
    by_total,
    by_mean,
    by_median,
    by_p99,
    by_maximum,
    by_device_total,
    by_device_mean,
    by_device_p99
  };

  std::string name;
  std::uint64_t count = 0;
  std::uint64_t errors = 0;
  std::optional<Timing> host;  ///< nothing if none was timed
  std::optional<Timing> device;
  double share = 0;  ///< of the most host time that any call has
};

std::vector<CallRow> call_rows(const HeapModel& model, Order order);

}  // namespace tidemark::viewer
