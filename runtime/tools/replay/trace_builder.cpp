#include "tools/replay/trace_builder.hpp"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "tidemark/error.hpp"
#include "tidemark/units.hpp"

namespace tidemark::replay {
namespace {

// About what reading and replaying take for each, with the room that a growing vector leaves.
constexpr std::uint64_t bytes_per_event = 40;
constexpr std::uint64_t bytes_per_slot = 128;
constexpr std::uint64_t bytes_per_refusal = 512;

}  // namespace

void TraceBuilder::add(const LogRow& row, std::uint32_t line) {
  if (row.kind == LogRow::Kind::failure) {
    add_refusal(row, line);
  } else {
    add_event(row, line);
  }
}

std::uint64_t TraceBuilder::memory_bytes() const noexcept {
  return (trace_.events.size() * bytes_per_event) + (trace_.slots * bytes_per_slot) +
         (trace_.refused.size() * bytes_per_refusal);
}

Trace TraceBuilder::finish() && {
  trace_.streams = streams_.size();
  return std::move(trace_);
}

void TraceBuilder::add_event(const LogRow& row, std::uint32_t line) {
  const bool is_free = row.kind == LogRow::Kind::free;
  Event event{
      .bytes = row.bytes, .stream = stream_number(row.stream), .action = is_free ? Action::free : Action::allocate};
  // Any number of empty blocks can be live at the null address. They all stay in slot 0.
  if (row.pointer != 0 || row.bytes != 0) event = is_free ? free(row.pointer, event) : allocate(row.pointer, event);
  trace_.events.push_back(event);
  trace_.lines.push_back(line);
}

void TraceBuilder::add_refusal(const LogRow& row, std::uint32_t line) {
  const auto stream = streams_.find(row.stream);
  trace_.refused.push_back({.bytes = row.bytes,
                            .stream = stream != streams_.end() ? std::optional{stream->second} : std::nullopt,
                            .line = line,
                            .events_before = trace_.events.size(),
                            .live_bytes = live_bytes_});
}

Event TraceBuilder::allocate(std::uint64_t pointer, Event event) {
  const auto [entry, added] = live_.try_emplace(pointer, trace_.events.size());
  if (!added) {
    throw InvalidInput{
        fmt::format("allocate of {:#x}, which is still live from line {}", pointer, trace_.lines[entry->second])};
  }
  if (event.bytes > SIZE_MAX - live_bytes_)
    throw InvalidInput{"the sizes of the live blocks add up to more than 64 bits"};
  live_bytes_ += event.bytes;
  trace_.peak_live_bytes = std::max(trace_.peak_live_bytes, live_bytes_);

  if (spare_slots_.empty()) spare_slots_.push_back(static_cast<std::uint32_t>(trace_.slots++));
  event.slot = spare_slots_.back();
  spare_slots_.pop_back();
  return event;
}

Event TraceBuilder::free(std::uint64_t pointer, Event event) {
  const auto entry = live_.extract(pointer);
  if (!entry)
    throw InvalidInput{fmt::format("free of {:#x}, which is not live: never allocated, or already freed", pointer)};
  const Event& allocation = trace_.events[entry.mapped()];
  if (event.bytes != allocation.bytes) {
    throw InvalidInput{fmt::format("free of {:#x} with size {}, but line {} allocated it with size {}", pointer,
                                   event.bytes, trace_.lines[entry.mapped()], allocation.bytes)};
  }
  live_bytes_ -= event.bytes;

  spare_slots_.push_back(allocation.slot);
  event.slot = allocation.slot;
  if (event.stream != allocation.stream) event.action = Action::free_elsewhere;
  return event;
}

std::uint16_t TraceBuilder::stream_number(std::uint64_t handle) {
  const std::uint16_t number = streams_.try_emplace(handle, static_cast<std::uint16_t>(streams_.size())).first->second;
  if (number == Trace::max_streams) {
    throw InvalidInput{
        fmt::format("the trace has more than the limit of {} streams", format_count(Trace::max_streams))};
  }
  return number;
}

}  // namespace tidemark::replay
