#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <gmock/gmock.h>

#include "tidemark/call_stats.hpp"
#include "tidemark/error.hpp"
#include "tidemark/profiler.hpp"

#include "support/http.hpp"

namespace tidemark::test {

/// Three allocations and their frees, with a peak of 5,001,000 bytes.
inline constexpr std::string_view small_trace =
    "Thread,Time,Action,Pointer,Size,Stream\n"
    "1,0,allocate,0x1000,1000,0x0\n"
    "1,0,allocate,0x2000,5000000,0x0\n"
    "1,0,free,0x1000,1000,0x0\n"
    "1,0,allocate,0x1000,300,0x0\n"
    "1,0,free,0x1000,300,0x0\n"
    "1,0,free,0x2000,5000000,0x0\n";

/// Runs `body` in a forked child, and fails the test if it fails, crashes or hangs there. It is also the place for
/// changes to the whole process that cannot be undone.
void in_child(const std::function<void()>& body);

/// Every diagnostic from now on. For use `in_child`.
const std::vector<std::string>& collect_diagnostics();

/// All zero for a call that was never made.
CallStats stats_of(std::string_view call);

/// The value of a series, written as it is in `exposition`: name{label="value"}.
std::optional<double> sample(const std::string& exposition, const std::string& series);

inline std::ptrdiff_t count_entries(const std::filesystem::path& folder) {
  return std::distance(std::filesystem::directory_iterator{folder}, {});
}

/// Empty if it serves nothing.
inline std::string address_of(const Profiler& profiler) { return profiler.metrics_address().value_or(""); }

/// Holds a free port of loopback, and answers nobody.
class Listener {
 public:
  Listener();
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;
  ~Listener();

  std::uint16_t port() const { return port_; }

 private:
  int socket_;
  std::uint16_t port_ = 0;
};

inline auto throws_invalid_input(const std::string& text) {
  return testing::ThrowsMessage<InvalidInput>(testing::HasSubstr(text));
}

}  // namespace tidemark::test
