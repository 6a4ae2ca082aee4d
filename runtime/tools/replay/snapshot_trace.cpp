#include "tools/replay/snapshot_trace.hpp"

#include <utility>
#include <vector>

#include <fmt/format.h>

#include "tidemark/error.hpp"
#include "tidemark/recording/peaks.hpp"
#include "tidemark/recording/snapshot_file.hpp"
#include "tidemark/recording/source.hpp"

#include "tools/replay/trace_builder.hpp"

namespace tidemark::replay {
namespace {

Trace trace_of_heap(const recording::History& history, recording::HeapId heap) {
  using namespace recording;
  TraceBuilder builder;
  std::uint32_t line = 1;
  history.replay([&](const recording::Event& event, const HeapModel& before) {
    const auto add = [&](LogRow::Kind kind, const Allocated& block) {
      if (block.heap != heap) return;
      const auto stream = static_cast<std::uint64_t>(before.origin(block.origin).stream);
      builder.add({kind, block.address, block.bytes, stream}, ++line);
    };
    if (const auto* allocated = std::get_if<Allocated>(&event.body)) {
      add(LogRow::Kind::allocate, *allocated);
    } else if (const auto* held = std::get_if<Held>(&event.body); held != nullptr && !held->pending) {
      add(LogRow::Kind::allocate, held->block);
    } else if (const auto* freed = std::get_if<Freed>(&event.body)) {
      if (const auto live = before.find_block(freed->heap, freed->address)) add(LogRow::Kind::free, live->block);
    } else if (const auto* refused = std::get_if<Refused>(&event.body)) {
      add(LogRow::Kind::failure, {.heap = refused->heap, .bytes = refused->bytes, .origin = refused->origin});
    }
  });
  return std::move(builder).finish();
}

auto naming_the_file(const std::string& path, const auto& read) {
  try {
    return read();
  } catch (const InvalidInput& error) {
    throw InvalidInput{fmt::format("{}: {}", path, error.what())};
  }
}

}  // namespace

std::optional<Trace> read_snapshot_trace(const std::string& path) {
  if (!naming_the_file(path, [&] { return recording::is_snapshot_file(path); })) return std::nullopt;
  const recording::Source source{path};
  source.wait_until_ready();
  return naming_the_file(path, [&] {
    const std::vector<recording::DevicePeak> peaks = device_peaks(source.history(), *source.history().latest());
    if (peaks.empty()) throw InvalidInput{"the snapshot has no blocks"};
    if (peaks.size() > 1) {
      diagnose(fmt::format("replaying {}, the fullest of {} devices", peaks.front().device, peaks.size()));
    }
    return trace_of_heap(source.history(), peaks.front().heaps.front());
  });
}

}  // namespace tidemark::replay
