#pragma once

#include <array>
#include <cstddef>
#include <string>
#include <vector>

#include <gmock/gmock.h>

#include "runtime/simulator/simulator.hpp"

namespace tidemark::test {

/// Two streams, an event, and a range of four pages whose first two are mapped.
class Simulation : public testing::Test {
 protected:
  static constexpr std::size_t page = 2_MiB;

  Simulation() { device.map(memory, pages); }

  /// Expects one more violation for each of `phrases`, and no others. With none, it expects that all was well.
  template <class... Phrases>
  void expect_violations(Phrases... phrases) {
    std::vector<std::string> fresh = device.violations();
    fresh.erase(fresh.begin(), fresh.begin() + seen_);
    seen_ += std::ssize(fresh);
    EXPECT_THAT(fresh, testing::ElementsAre(testing::HasSubstr(phrases)...));
  }

  void order(StreamHandle earlier, StreamHandle later) {
    device.record(event, earlier);
    device.wait(later, event);
  }

  Simulator device;
  StreamHandle a = device.create_stream();
  StreamHandle b = device.create_stream();
  EventHandle event = device.create_event();
  std::byte* memory = device.reserve_range(4 * page);
  std::array<Page, 2> pages{device.create_page(page), device.create_page(page)};

 private:
  std::ptrdiff_t seen_ = 0;
};

}  // namespace tidemark::test
