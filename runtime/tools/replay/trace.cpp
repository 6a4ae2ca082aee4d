#include "tools/replay/trace.hpp"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include <fmt/format.h>

#include "tidemark/units.hpp"

#include "tools/replay/log_reader.hpp"

namespace tidemark::replay {
namespace {

// About what reading and replaying take for each, with the room that a growing vector leaves.
constexpr std::uint64_t bytes_per_event = 40;
constexpr std::uint64_t bytes_per_slot = 128;
constexpr std::uint64_t bytes_per_refusal = 512;

/// Pairs each free with its allocation, and replaces addresses with dense numbers.
class TraceBuilder {
 public:
  explicit TraceBuilder(const LineReader& lines) : lines_{lines} {}

  void add(const LogRow& row) {
    if (row.kind == LogRow::Kind::failure) {
      add_refusal(row);
    } else {
      add_event(row);
    }
    lines_.require_room((trace_.events.size() * bytes_per_event) + (trace_.slots * bytes_per_slot) +
                        (trace_.refused.size() * bytes_per_refusal));
  }

  Trace finish() && {
    if (trace_.events.empty() && trace_.refused.empty()) lines_.fail("the file ends without an allocate or free row");
    trace_.streams = streams_.size();
    return std::move(trace_);
  }

 private:
  void add_event(const LogRow& row) {
    const bool is_free = row.kind == LogRow::Kind::free;
    Event event{
        .bytes = row.bytes, .stream = stream_number(row.stream), .action = is_free ? Action::free : Action::allocate};
    // Any number of empty blocks can be live at the null address. They all stay in slot 0.
    if (row.pointer != 0 || row.bytes != 0) event = is_free ? free(row.pointer, event) : allocate(row.pointer, event);
    trace_.events.push_back(event);
    trace_.lines.push_back(lines_.line_number());
  }

  void add_refusal(const LogRow& row) {
    const auto stream = streams_.find(row.stream);
    trace_.refused.push_back({.bytes = row.bytes,
                              .stream = stream != streams_.end() ? std::optional{stream->second} : std::nullopt,
                              .line = lines_.line_number(),
                              .events_before = trace_.events.size(),
                              .live_bytes = live_bytes_});
  }

  Event allocate(std::uint64_t pointer, Event event) {
    const auto [entry, added] = live_.try_emplace(pointer, trace_.events.size());
    if (!added) {
      lines_.fail(
          fmt::format("allocate of {:#x}, which is still live from line {}", pointer, trace_.lines[entry->second]));
    }
    if (event.bytes > SIZE_MAX - live_bytes_) lines_.fail("the sizes of the live blocks add up to more than 64 bits");
    live_bytes_ += event.bytes;
    trace_.peak_live_bytes = std::max(trace_.peak_live_bytes, live_bytes_);

    if (spare_slots_.empty()) spare_slots_.push_back(static_cast<std::uint32_t>(trace_.slots++));
    event.slot = spare_slots_.back();
    spare_slots_.pop_back();
    return event;
  }

  Event free(std::uint64_t pointer, Event event) {
    const auto entry = live_.extract(pointer);
    if (!entry)
      lines_.fail(fmt::format("free of {:#x}, which is not live: never allocated, or already freed", pointer));
    const Event& allocation = trace_.events[entry.mapped()];
    if (event.bytes != allocation.bytes) {
      lines_.fail(fmt::format("free of {:#x} with size {}, but line {} allocated it with size {}", pointer, event.bytes,
                              trace_.lines[entry.mapped()], allocation.bytes));
    }
    live_bytes_ -= event.bytes;

    spare_slots_.push_back(allocation.slot);
    event.slot = allocation.slot;
    if (event.stream != allocation.stream) event.action = Action::free_elsewhere;
    return event;
  }

  std::uint16_t stream_number(std::uint64_t handle) {
    const std::uint16_t number =
        streams_.try_emplace(handle, static_cast<std::uint16_t>(streams_.size())).first->second;
    if (number == Trace::max_streams) {
      lines_.fail(fmt::format("the trace has more than the limit of {} streams", format_count(Trace::max_streams)));
    }
    return number;
  }

  const LineReader& lines_;
  Trace trace_{.slots = 1};
  std::unordered_map<std::uint64_t, std::size_t> live_;  ///< from a pointer to the event that allocated it
  std::unordered_map<std::uint64_t, std::uint16_t> streams_;
  std::vector<std::uint32_t> spare_slots_;
  std::size_t live_bytes_ = 0;
};

}  // namespace

Trace read_trace(const std::filesystem::path& path, const ReadOptions& options) {
  LogReader log{path, options};
  TraceBuilder builder{log.lines()};
  while (const std::optional<LogRow> row = log.next()) builder.add(*row);
  return std::move(builder).finish();
}

}  // namespace tidemark::replay
