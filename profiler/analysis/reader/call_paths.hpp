#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include <tsl/robin_map.h>

#include "tidemark/recording/heap_model.hpp"

#include "base/hash.hpp"

namespace tidemark::recording {

/// A label or a scope's name with '#' for its counters and ids, as in "step #".
std::string without_counters(std::string_view name);

/// Numbers the call paths of a stream from 0, as they first appear. See Staircase for what a call path is.
class CallPaths {
 public:
  /// Past this many, new paths are told apart only by their line. Past twice as many, they share one for each heap.
  static constexpr std::size_t max_detailed = std::size_t{1} << 16;

  struct Found {
    std::uint32_t path = 0;
    bool is_new_origin = false;
  };

  Found find(HeapId heap, OriginId origin, const HeapModel& model) {
    const std::uint64_t pair =
        (std::uint64_t{static_cast<std::uint32_t>(heap)} << 32) | static_cast<std::uint32_t>(origin);
    if (const auto known = by_origin_.find(pair); known != by_origin_.end()) return {known->second};
    return {by_origin_[pair] = add(heap, model.origin(origin), model), true};
  }

  /// An estimate, for a ReadLimit.
  std::size_t memory_bytes() const noexcept;

 private:
  /// A heap, a file and a line; then a label, scopes, a stack, a frame, a module and whether it is a workspace.
  using Key = std::tuple<HeapId, TextId, std::uint32_t, std::uint32_t, std::uint32_t, StackId, FrameId, TextId, bool>;

  std::uint32_t add(HeapId heap, const Origin& origin, const HeapModel& model);
  // These give equal numbers to names and scopes that differ only in counters.
  std::uint32_t name_number(std::string_view name);
  std::uint32_t scope_number(ScopeId scope, const HeapModel& model);

  tsl::robin_map<std::uint64_t, std::uint32_t, events::WordHash> by_origin_;
  std::map<Key, std::uint32_t> paths_;
  std::map<std::string, std::uint32_t> names_;
  std::map<std::pair<std::uint32_t, std::uint32_t>, std::uint32_t> scopes_;  ///< by the outer scope's and the name's
  std::vector<std::uint32_t> scope_numbers_{0};                              ///< by id
};

}  // namespace tidemark::recording
