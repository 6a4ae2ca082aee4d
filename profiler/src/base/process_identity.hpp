#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace tidemark {

/// One process of a job.
struct ProcessIdentity {
  std::uint32_t process = 0;  ///< 0 if it is not known
  std::optional<std::uint32_t> rank;
  std::string recording;  ///< empty if the process could not open one

  bool operator==(const ProcessIdentity&) const = default;
};

}  // namespace tidemark
