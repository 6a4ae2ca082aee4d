#include <algorithm>
#include <map>
#include <unordered_map>

#include <fmt/format.h>

#include "tidemark/recording/findings.hpp"

#include "command/exporters.hpp"
#include "command/heap_changes.hpp"
#include "command/page.hpp"

namespace tidemark::command {

using namespace recording;

namespace {

/// What a replay accepts. Further streams share these numbers.
constexpr std::size_t max_csv_streams = 4096;
/// Two cells of this many columns stay well within the longest line that it accepts.
constexpr std::size_t max_cell_columns = 256;

std::string csv_cell(std::string_view text) {
  const std::string shown = shorten(text, max_cell_columns);
  // A spreadsheet would run it as a formula.
  std::string cell = shown.find_first_of("=+-@") == 0 ? "\"'" : "\"";
  for (const char letter : shown) cell.append(letter == '"' ? 2 : 1, letter);
  return cell + '"';
}

/// A replay insists that every free repeats a live block's size, so this keeps its own account of the rows it has
/// written. That stays right across snapshots, damage and unmatched events.
class CsvWriter {
 public:
  CsvWriter(std::span<const HeapId> heaps, std::FILE* out) : out_{out} {
    for (const HeapId heap : heaps) live_.try_emplace(heap);
    fmt::print(out_, "Thread,Time,Action,Pointer,Size,Stream,Label,Line\n");
  }

  void add(const Event& event, const HeapModel& model) {
    const auto heap = live_.find(heap_of(event));
    if (heap == live_.end()) return;
    Blocks& blocks = heap->second;
    now_ = std::max(event.time, Time{});

    if (const auto* allocated = std::get_if<Allocated>(&event.body)) {
      open(blocks, *allocated, model);
    } else if (const auto* held = std::get_if<Held>(&event.body); held != nullptr && !held->pending) {
      open(blocks, held->block, model);
    } else if (const auto* freed = std::get_if<Freed>(&event.body)) {
      close(blocks, freed->address);
    } else if (const auto* refused = std::get_if<Refused>(&event.body)) {
      write("allocate failure", {0, refused->bytes, &cells_of(refused->origin, model)});
    } else if (std::holds_alternative<HeapReset>(event.body)) {
      while (!blocks.empty()) close(blocks, blocks.begin()->first);
    }
  }

 private:
  /// What an origin contributes to its rows.
  struct Cells {
    std::uint32_t thread = 0;
    std::string last;  ///< Stream, Label and Line
  };
  struct Row {
    std::uint64_t pointer = 0;
    std::uint64_t bytes = 0;
    const Cells* cells = nullptr;
  };
  using Blocks = std::unordered_map<std::uint64_t, Row>;

  void open(Blocks& blocks, const Allocated& block, const HeapModel& model) {
    close(blocks, block.address);
    // Blocks are numbered, since a heap may be given the addresses at which one that has gone left blocks live.
    const Row row{++blocks_opened_, block.bytes, &cells_of(block.origin, model)};
    blocks.emplace(block.address, row);
    write("allocate", row);
  }

  void close(Blocks& blocks, std::uint64_t address) {
    if (const auto block = blocks.extract(address)) write("free", block.mapped());
  }

  const Cells& cells_of(OriginId id, const HeapModel& model) {
    const auto [entry, is_new] = cells_.try_emplace(id);
    if (is_new) {
      const Origin& origin = model.origin(id);
      const std::size_t stream = streams_.try_emplace(origin.stream, streams_.size() % max_csv_streams).first->second;
      const Site site = site_of(model, id);
      entry->second = {origin.thread, fmt::format("{:#x},{},{}", stream, csv_cell(site.label),
                                                  csv_cell(site.file.empty() ? "" : short_place(site)))};
    }
    return entry->second;
  }

  void write(std::string_view action, const Row& row) {
    const std::chrono::hh_mm_ss time{std::chrono::floor<std::chrono::microseconds>(now_)};
    fmt::print(out_, "{},{:02}:{:02}:{:02}.{:06},{},{:#x},{},{}\n", row.cells->thread, time.hours().count(),
               time.minutes().count(), time.seconds().count(), time.subseconds().count(), action, row.pointer,
               row.bytes, row.cells->last);
  }

  std::FILE* out_;
  Time now_{};
  std::uint64_t blocks_opened_ = 0;
  std::map<HeapId, Blocks> live_;
  std::unordered_map<OriginId, Cells> cells_;
  std::unordered_map<TextId, std::size_t> streams_;
};

}  // namespace

void write_csv(const History& history, std::span<const HeapId> heaps, std::FILE* out) {
  CsvWriter writer{heaps, out};
  history.replay([&writer](const Event& event, const HeapModel& before) { writer.add(event, before); });
}

}  // namespace tidemark::command
