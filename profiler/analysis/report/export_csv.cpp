#include <algorithm>
#include <map>
#include <unordered_map>

#include <fmt/format.h>

#include "tidemark/recording/site.hpp"

#include "analysis/findings/heap_changes.hpp"
#include "analysis/report/exporters.hpp"
#include "analysis/report/page.hpp"

namespace tidemark::command {

using namespace recording;

namespace {

/// The most streams that a replay accepts. Further streams share these numbers.
constexpr std::size_t max_csv_streams = 4096;
/// Two cells of this many columns stay well within the longest line that it accepts.
constexpr std::size_t max_cell_columns = 256;
/// The bits in a user-space address.
constexpr unsigned address_bits = 48;

/// Greater than any block's number.
std::uint64_t heap_and_address(const Allocated& block) {
  return (static_cast<std::uint64_t>(block.heap) << address_bits) | block.address;
}

std::string csv_cell(std::string_view text) {
  const std::string shown = shorten(text, max_cell_columns);
  // A spreadsheet would run it as a formula.
  std::string cell = shown.find_first_of("=+-@") == 0 ? "\"'" : "\"";
  for (const char letter : shown) cell.append(letter == '"' ? 2 : 1, letter);
  return cell + '"';
}

/// A replay requires every free to match a live block and its size. So rows are written exactly when the model's blocks
/// appear and disappear, also across snapshots, damage and unmatched events.
class CsvWriter {
 public:
  CsvWriter(std::span<const HeapId> heaps, std::FILE* out) : out_{out} {
    for (const HeapId heap : heaps) numbers_.try_emplace(heap);
    fmt::print(out_, "Thread,Time,Action,Pointer,Size,Stream,Label,Line\n");
  }

  void add(const Event& event, const HeapModel& model) {
    const HeapId heap = heap_of(event);
    if (!numbers_.contains(heap)) return;
    now_ = std::max(event.time, Time{});

    if (const auto* allocated = std::get_if<Allocated>(&event.body)) {
      close(heap, allocated->address, model);
      open(*allocated, model);
    } else if (const auto* held = std::get_if<Held>(&event.body)) {
      close(heap, held->block.address, model);
      if (!held->pending) open_from_snapshot(held->block, model);
    } else if (const auto* freed = std::get_if<Freed>(&event.body)) {
      close(heap, freed->address, model);
    } else if (const auto* refused = std::get_if<Refused>(&event.body)) {
      write("allocate failure", 0, refused->bytes, cells_of(refused->origin, model));
    } else if (std::holds_alternative<HeapReset>(event.body)) {
      model.for_each_block(heap, [&](const Block& block) { close(heap, block.block.address, model); });
    }
  }

 private:
  /// What an origin contributes to its rows.
  struct Cells {
    std::uint32_t thread = 0;
    std::string last;  ///< Stream, Label and Line
  };

  /// Blocks are identified by number and not by address, because a new heap may reuse addresses at which a destroyed
  /// heap left live blocks.
  void open(const Allocated& block, const HeapModel& model) {
    numbers_[block.heap][block.address] = ++blocks_numbered_;
    write("allocate", blocks_numbered_, block.bytes, cells_of(block.origin, model));
  }

  /// A small file can have millions of these, so nothing is stored for one whose heap and address fit in a pointer.
  void open_from_snapshot(const Allocated& block, const HeapModel& model) {
    if (block.address >> address_bits == 0) {
      write("allocate", heap_and_address(block), block.bytes, cells_of(block.origin, model));
    } else {
      open(block, model);
    }
  }

  void close(HeapId heap, std::uint64_t address, const HeapModel& model) {
    const std::optional<Block> held = model.find_block(heap, address);
    if (!held || held->pending) return;
    const auto number = numbers_[heap].extract(address);
    write("free", number ? number.mapped() : heap_and_address(held->block), held->block.bytes,
          cells_of(held->block.origin, model));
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

  void write(std::string_view action, std::uint64_t pointer, std::uint64_t bytes, const Cells& cells) {
    const std::chrono::hh_mm_ss time{std::chrono::floor<std::chrono::microseconds>(now_)};
    fmt::print(out_, "{},{:02}:{:02}:{:02}.{:06},{},{:#x},{},{}\n", cells.thread, time.hours().count(),
               time.minutes().count(), time.seconds().count(), time.subseconds().count(), action, pointer, bytes,
               cells.last);
  }

  std::FILE* out_;
  Time now_{};
  std::uint64_t blocks_numbered_ = 0;
  std::map<HeapId, std::unordered_map<std::uint64_t, std::uint64_t>> numbers_;  ///< of live blocks, by address
  std::unordered_map<OriginId, Cells> cells_;
  std::unordered_map<TextId, std::size_t> streams_;
};

}  // namespace

void write_csv(const History& history, std::span<const HeapId> heaps, std::FILE* out) {
  CsvWriter writer{heaps, out};
  history.replay([&writer](const Event& event, const HeapModel& before) { writer.add(event, before); });
}

}  // namespace tidemark::command
