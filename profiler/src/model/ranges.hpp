#pragma once

#include <cstdint>
#include <map>

#include "tidemark/api.hpp"

namespace tidemark::recording {

/// A set of addresses, as ranges that neither overlap nor touch. Adding or removing some twice does no harm.
class TIDEMARK_API Ranges {
 public:
  void add(std::uint64_t begin, std::uint64_t end);
  void remove(std::uint64_t begin, std::uint64_t end);

  std::uint64_t bytes() const noexcept { return bytes_; }
  /// The end of each, by its beginning.
  const std::map<std::uint64_t, std::uint64_t>& ends() const noexcept { return ends_; }

 private:
  std::map<std::uint64_t, std::uint64_t> ends_;
  std::uint64_t bytes_ = 0;
};

}  // namespace tidemark::recording
