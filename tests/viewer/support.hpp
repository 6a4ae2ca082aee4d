#pragma once

#include <memory>
#include <string>
#include <vector>

#include <gmock/gmock.h>

#include "tidemark/units.hpp"

#include "compute/inventory.hpp"
#include "profiler/recording/script.hpp"
#include "support/process.hpp"

namespace tidemark::viewer {

using namespace std::chrono_literals;
using testing::HasSubstr;
using testing::Not;
using Names = std::vector<std::string>;

/// A stream with one heap on cuda:0, in which every event takes a millisecond.
class WithScript : public testing::Test {
 protected:
  recording::OriginId at_line(const std::string& label, std::uint32_t line) {
    return script.origin(label, "/home/someone/train.cpp", line);
  }
  std::uint64_t allocate(std::uint64_t bytes, const std::string& label, std::uint32_t line) {
    return script.allocate(heap, bytes, at_line(label, line));
  }
  Shared<Inventory> inventory() const {
    return std::make_shared<Inventory>(inventory_of(script.model(), heap, script.now()));
  }

  test::Script script{{.tick = 1ms}};
  HeapId heap = script.heap("cuda:0", MemoryKind::device, 1_GiB);
};

}  // namespace tidemark::viewer
