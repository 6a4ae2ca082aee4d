#include "analysis/reader/memory_cost.hpp"

#include <cstdint>
#include <utility>
#include <vector>

#include "tidemark/recording/site.hpp"

namespace tidemark::recording {
namespace {

/// A tool holds the history's own model, a copy of the latest moment, and one of the moment that it shows.
constexpr std::uint64_t model_copies = 3;
/// A row is in a list of findings, in a table or a JSON object, and in the output.
constexpr std::uint64_t row_copies = 4;
constexpr std::uint64_t bytes_per_row = 256;

}  // namespace

void require_room_for_model(const HeapModel& model, const ReadLimit& limit) {
  limit.require(model_copies * model.memory_bytes());
}

void require_room_for_rows(const HeapModel& model, const ReadLimit& limit) {
  std::uint64_t bytes = model_copies * model.memory_bytes();
  const auto add_row = [&](OriginId origin, TextId device) {
    const Site site = site_of(model, origin);
    bytes += row_copies * (bytes_per_row + site.label.size() + site.scopes.size() + site.file.size() +
                           site.function.size() + site.source.size() + model.text(device).size());
    limit.require(bytes);
  };

  // An origin has one row for each heap in which it holds blocks, and one for its buffers.
  std::vector<std::size_t> last_table_of_origin;
  std::size_t table = 1;
  const auto add_row_once = [&](OriginId origin, TextId device) {
    const auto index = static_cast<std::size_t>(origin);
    if (index >= last_table_of_origin.size()) last_table_of_origin.resize(index + 1);
    if (std::exchange(last_table_of_origin[index], table) != table) add_row(origin, device);
  };
  model.for_each_buffer([&](const BufferRecord& buffer) { add_row_once(buffer.state.origin, buffer.state.device); });
  for (const HeapFigures& figures : model.heaps()) {
    ++table;
    model.for_each_block(figures.heap.id,
                         [&](const Block& held) { add_row_once(held.block.origin, figures.heap.device); });
  }
  for (const LocalityChecked& checked : model.locality()) add_row(checked.origin, checked.device);
  for (const Bounced& bounced : model.bounces()) add_row(bounced.origin, bounced.device);
  for (const Moved& moved : model.moves()) {
    add_row(moved.owner, {});
    add_row(moved.cause, {});
  }
}

}  // namespace tidemark::recording
