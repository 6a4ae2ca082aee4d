#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

#include "tidemark/call_stats.hpp"

namespace tidemark::test {

/// How often `work` has a library's function or a host loop called. It must wait for a loop.
inline std::uint64_t calls_in(std::string_view name, const std::function<void()>& work) {
  const auto so_far = [&]() -> std::uint64_t {
    for (const CallStats& each : call_stats()) {
      if (each.name == name) return each.count;
    }
    return 0;
  };
  const std::uint64_t before = so_far();
  work();
  return so_far() - before;
}

}  // namespace tidemark::test
