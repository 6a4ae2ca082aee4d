#pragma once

#include <cstddef>
#include <cstdint>
#include <unordered_map>
#include <vector>

#include "tools/replay/log_reader.hpp"
#include "tools/replay/trace.hpp"

namespace tidemark::replay {

/// Pairs each free with its allocation, and replaces addresses with dense numbers.
class TraceBuilder {
 public:
  /// Throws InvalidInput, with the cause but not the place, for a row that does not fit those before it.
  void add(const LogRow& row, std::uint32_t line);

  bool is_empty() const noexcept { return trace_.events.empty() && trace_.refused.empty(); }
  /// About what reading and replaying the rows so far takes.
  std::uint64_t memory_bytes() const noexcept;
  Trace finish() &&;

 private:
  void add_event(const LogRow& row, std::uint32_t line);
  void add_refusal(const LogRow& row, std::uint32_t line);
  Event allocate(std::uint64_t pointer, Event event);
  Event free(std::uint64_t pointer, Event event);
  std::uint16_t stream_number(std::uint64_t handle);

  Trace trace_{.slots = 1};
  std::unordered_map<std::uint64_t, std::size_t> live_;  ///< from a pointer to the event that allocated it
  std::unordered_map<std::uint64_t, std::uint16_t> streams_;
  std::vector<std::uint32_t> spare_slots_;
  std::size_t live_bytes_ = 0;
};

}  // namespace tidemark::replay
