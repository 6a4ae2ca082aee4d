#include "fuzz_target.hpp"

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <sys/mman.h>
#include <unistd.h>

#include "tidemark/error.hpp"
#include "tidemark/invariant.hpp"

#include "tools/replay/trace.hpp"

namespace tidemark::test {
namespace {

std::size_t accepted = 0;

/// A file in memory, which the next call overwrites.
std::string file_with(const std::uint8_t* data, std::size_t size) {
  static const int file = memfd_create("trace", MFD_CLOEXEC);
  invariant(ftruncate(file, 0) == 0 && std::cmp_equal(pwrite(file, data, size, 0), size), "the input is written");
  return "/proc/self/fd/" + std::to_string(file);
}

/// A player indexes by slot and stream, and checks neither.
void check_playable(const replay::Trace& trace) {
  invariant(!trace.events.empty() || !trace.refused.empty(), "there is something to replay");
  invariant(trace.lines.size() == trace.events.size(), "each event has its line");
  for (const replay::RefusedRequest& request : trace.refused) {
    invariant(request.events_before <= trace.events.size() && (!request.stream || *request.stream < trace.streams),
              "a refused request lies within the trace");
  }
  std::vector<std::optional<std::size_t>> blocks(trace.slots);
  std::size_t live = 0;
  std::size_t peak = 0;
  for (const replay::Event& event : trace.events) {
    invariant(event.slot < trace.slots && event.stream < trace.streams, "slots and streams are within their counts");
    if (event.slot == 0) {
      invariant(event.bytes == 0, "only empty blocks share a slot");
    } else if (event.action == replay::Action::allocate) {
      invariant(!std::exchange(blocks[event.slot], event.bytes), "a slot holds one block at a time");
      live += event.bytes;
      invariant(live >= event.bytes, "the live bytes have not wrapped");
      peak = std::max(peak, live);
    } else {
      invariant(std::exchange(blocks[event.slot], std::nullopt) == event.bytes, "a free matches its allocation");
      live -= event.bytes;
    }
  }
  invariant(peak == trace.peak_live_bytes, "the peak is that of the events");
}

}  // namespace

std::size_t accepted_traces() { return accepted; }

}  // namespace tidemark::test

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace tidemark;
  try {
    // A few bytes of zstd can stand for any number of lines.
    test::check_playable(replay::read_trace(test::file_with(data, size), {.max_lines = 1000}));
    ++test::accepted;
  } catch (const InvalidInput& error) {
    const auto is_control = [](unsigned char byte) { return byte < ' ' || byte == '\x7F'; };
    invariant(std::ranges::none_of(std::string_view{error.what()}, is_control), "a refusal is one line of plain text");
  }
  return 0;
}
