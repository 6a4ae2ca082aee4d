#pragma once

#include <map>
#include <memory>
#include <optional>
#include <sstream>
#include <string>
#include <string_view>

#include <gtest/gtest.h>

#include "tidemark/profiler.hpp"
#include "tidemark/recording/devices.hpp"
#include "tidemark/recording/locality.hpp"
#include "tidemark/recording/owners.hpp"
#include "tidemark/recording/source.hpp"
#include "tidemark/units.hpp"

#include "inject/tracker/driver_tracker.hpp"
#include "support/process.hpp"

namespace tidemark::test {

/// Says what a test has put in it.
struct SetGauges final : inject::Gauges {
  Device device(int /*ordinal*/, bool /*in_use*/) override { return gpu; }
  std::optional<std::size_t> reserved_by_pool(int /*ordinal*/, inject::Handle pool) override { return pools.at(pool); }
  std::optional<Graphs> graphs(int /*ordinal*/) override { return for_graphs; }

  Device gpu{.model = "Test GPU", .total_bytes = 1_GiB};
  std::map<inject::Handle, std::size_t> pools;
  Graphs for_graphs;
};

/// A tracker, and the calls of a library named "libone" in context 1.
class DriverTrackerTest : public testing::Test {
 protected:
  inject::Caller caller() const {
    return {.context = 1,
            .native = [](inject::Unwind /*extent*/) { return inject::NativeCaller{"libone"}; },
            .is_host_memory = [](inject::Address /*address*/) { return true; },
            .ticket = tracker.ticket()};
  }
  void call(const inject::DriverCall& what) { tracker.record(what, caller()); }

  /// The sum of the series that start with "tidemark_" and `metric`, and have `label`. Nothing if there is none.
  static std::optional<std::size_t> figure(const std::string& metric, std::string_view label = "") {
    std::optional<std::size_t> sum;
    std::istringstream lines{metrics_text()};
    for (std::string line; std::getline(lines, line);) {
      if (!line.starts_with("tidemark_" + metric + "{") || line.find(label) == std::string::npos) continue;
      sum = sum.value_or(0) + static_cast<std::size_t>(std::stod(line.substr(line.rfind(' '))));
    }
    return sum;
  }
  static std::optional<std::size_t> reserved(std::string_view label = "") {
    return figure("memory_reserved_bytes", label);
  }

  void start_recording() { profiler.emplace(ProfilerOptions{.record = folder.path() / "run.tidemark"}); }
  std::shared_ptr<const recording::HeapModel> recorded() {
    profiler.reset();
    const recording::Source source{(folder.path() / "run.tidemark").string()};
    source.wait_until_ready();
    return source.history().latest();
  }

  TemporaryFolder folder;
  SetGauges* gauges = new SetGauges;
  inject::DriverTracker tracker{std::unique_ptr<inject::Gauges>{gauges}};
  std::optional<Profiler> profiler;
};

}  // namespace tidemark::test
