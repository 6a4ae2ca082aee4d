#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "inject/tracker/driver_call.hpp"

namespace tidemark::inject {

/// The figures that can be had only by querying the driver. Whichever thread reads the metrics makes the queries, one
/// thread at a time, and never from inside one of the program's calls. A figure that the driver does not give is empty.
class Gauges {
 public:
  struct Device {
    std::string model;
    std::string uuid;
    std::size_t total_bytes = 0;
    std::optional<std::size_t> free_bytes;
    std::optional<std::size_t> process_bytes;
  };

  struct Graphs {
    std::size_t reserved = 0;
    std::size_t used = 0;
  };

  virtual ~Gauges() = default;

  /// `in_use` says that this process has a context there.
  virtual Device device(int ordinal, bool in_use) = 0;
  /// The bytes that a pool has reserved. A handle of 0 means the device's default pool.
  virtual std::optional<std::size_t> reserved_by_pool(int ordinal, Handle pool) = 0;
  virtual std::optional<Graphs> graphs(int ordinal) = 0;
};

}  // namespace tidemark::inject
