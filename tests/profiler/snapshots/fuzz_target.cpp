#include "fuzz_target.hpp"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <string_view>
#include <utility>

#include "tidemark/error.hpp"
#include "tidemark/invariant.hpp"
#include "tidemark/recording/history.hpp"

#include "analysis/reader/snapshot/import.hpp"
#include "analysis/report/exporters.hpp"

namespace tidemark::test {
namespace {

std::size_t accepted = 0;

/// False if the bytes are refused.
bool import_into(recording::History& history, std::string_view bytes) {
  const auto read = [&bytes](std::span<char> room) {
    // Short reads put the buffer's edge inside values of every kind.
    const std::size_t count = bytes.copy(room.data(), std::min<std::size_t>(room.size(), 61));
    bytes.remove_prefix(count);
    return count;
  };
  try {
    recording::snapshot::import_snapshot(read, bytes.size(),
                                         [&](recording::Chunk chunk) { history.append(std::move(chunk)); });
  } catch (const InvalidInput& error) {
    const auto is_control = [](unsigned char byte) { return byte < ' ' || byte == '\x7F'; };
    invariant(std::ranges::none_of(std::string_view{error.what()}, is_control), "a refusal is one line of plain text");
    invariant(history.gaps().empty(), "the history refuses no chunk of the importer's");
    return false;
  }
  invariant(history.latest()->ended() && history.gaps().empty(), "an import is whole");
  return true;
}

std::string exported(const recording::History& history) {
  char* bytes = nullptr;
  std::size_t size = 0;
  std::FILE* const out = open_memstream(&bytes, &size);
  invariant(out != nullptr, "there is memory for the export");
  command::write_snapshot(history, out);
  std::fclose(out);
  std::string copy{bytes, size};
  std::free(bytes);
  return copy;
}

void exercise(std::string_view bytes) {
  recording::History history;
  if (!import_into(history, bytes)) return;
  ++accepted;

  // An export gives a segment to a block that has none, which can take a huge heap past the limit.
  std::uint64_t reserved = 0;
  const auto end = history.latest();
  for (const auto& figures : end->heaps()) reserved = std::max(reserved, figures.peak_reserved);
  const std::string pickle = exported(history);
  if (reserved > recording::max_heap_bytes / 4) return;
  recording::History again;
  invariant(import_into(again, pickle), "an export can be read");
  const auto end_again = again.latest();
  for (const auto& figures : end_again->heaps()) invariant(figures.unmatched == 0, "an export's events match");
}

}  // namespace

std::size_t accepted_snapshots() { return accepted; }

}  // namespace tidemark::test

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  tidemark::test::exercise({reinterpret_cast<const char*>(data), size});
  return 0;
}
