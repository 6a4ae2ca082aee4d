#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <source_location>
#include <string>
#include <string_view>
#include <vector>

#include "tidemark/api.hpp"
#include "tidemark/element.hpp"
#include "tidemark/label.hpp"

namespace tidemark {

/// Where a buffer's current contents are.
enum class BufferStatus : std::uint8_t {
  unallocated,  ///< nowhere yet
  host,
  device,
  both,
  spilled,  ///< on the host, because the device was full
  constant,
};

TIDEMARK_API std::string_view to_string(BufferStatus status);

/// The record of one allocation, which its views share, at one moment.
struct BufferInfo {
  struct Side {
    const void* address = nullptr;
    bool current = false;
    /// Larger is later, among the buffers of one runtime. 0 is never.
    std::uint64_t last_read = 0;
    std::uint64_t last_write = 0;
  };

  std::uint64_t id = 0;  ///< unique in the process
  Label label;
  ElementType type{};
  std::size_t size = 0;  ///< in elements
  std::string device_name;
  BufferStatus status{};
  std::optional<Label> workspace;
  Side host;
  Side device;
  std::vector<int> threads;          ///< the system's ids of the first 16 threads that accessed it
  std::string last_writer;           ///< a stream's name, "host", or empty
  std::vector<std::string> readers;  ///< the streams that have read it since, and are not known to be done
};

/// A line whose accesses keep pulling a buffer back from the other side.
struct Bounce {
  Label label;
  std::source_location where;
  std::uint64_t transfers = 0;
  std::uint64_t bytes = 0;
};

/// What one runtime's buffers have cost so far.
struct BufferStats {
  std::uint64_t uploaded_bytes = 0;
  std::uint64_t downloaded_bytes = 0;
  std::uint64_t peer_bytes = 0;  ///< that came from another device
  std::uint64_t spills = 0;
  std::uint64_t spilled_bytes = 0;  ///< device memory given up, whether or not it needed a copy
  std::vector<Bounce> bounces;      ///< the most bytes first
};

}  // namespace tidemark
