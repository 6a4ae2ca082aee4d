#include "compute/inventory.hpp"

#include <algorithm>
#include <span>
#include <unordered_map>

#include "tidemark/label.hpp"

namespace tidemark::viewer {
namespace {

using recording::BufferRecord;

std::string_view current_side(const recording::BufferChanged& state) {
  if (state.on_host.current) return state.on_device.current ? "both" : "host";
  return state.on_device.current ? "device" : "neither";
}

class InventoryBuilder {
 public:
  InventoryBuilder(const HeapModel& model, Inventory& inventory) : model_{model}, inventory_{inventory} {}

  void add_blocks(const recording::HeapFigures& heap) {
    const std::uint32_t raw = status_index("raw");
    const std::uint32_t pending = status_index("pending");
    inventory_.items.reserve(heap.live_blocks);
    model_.for_each_block(heap.heap.id, [&](const recording::Block& held) {
      inventory_.items.push_back({.address = held.block.address,
                                  .bytes = held.block.bytes,
                                  .padding = held.block.padding,
                                  .born = held.born,
                                  .origin = origin_index(held.block.origin),
                                  .status = held.pending ? pending : raw,
                                  .pending = held.pending});
    });
    std::ranges::sort(inventory_.items, {}, &Inventory::Item::address);
    inventory_.blocks = inventory_.items.size();
  }

  void add_buffers(const recording::Heap& heap) {
    std::vector<const BufferRecord*> records;
    model_.for_each_buffer([&](const BufferRecord& record) {
      if (model_.text(record.state.device) == model_.text(heap.device)) records.push_back(&record);
    });
    std::ranges::sort(records, {}, [](const BufferRecord* record) { return record->state.id; });
    for (const BufferRecord* record : records) add_buffer(*record);
  }

 private:
  void add_buffer(const BufferRecord& record) {
    const recording::BufferChanged& state = record.state;
    const bool in_workspace = state.workspace != recording::TextId{};
    Inventory::Item* item = in_workspace ? nullptr : block_of(state);
    if (item == nullptr) {
      item = &inventory_.items.emplace_back(Inventory::Item{
          .address = state.on_device.address != 0 ? state.on_device.address : state.on_host.address,
          .bytes = state.bytes,
          .born = Time{-1},
          .origin = origin_index(state.origin),
      });
    }
    item->status = status_index(in_workspace ? "workspace" : model_.text(state.status));
    item->buffer = static_cast<std::uint32_t>(inventory_.buffers.size());
    inventory_.buffers.push_back({.id = state.id,
                                  .type = printable(model_.text(state.type)),
                                  .workspace = printable(model_.text(state.workspace)),
                                  .current = current_side(state),
                                  .on_host = uses_of(record.last_on_host),
                                  .on_device = uses_of(record.last_on_device)});
  }

  Inventory::Item* block_of(const recording::BufferChanged& state) {
    const std::span blocks{inventory_.items.data(), inventory_.blocks};
    for (const std::uint64_t address : {state.on_device.address, state.on_host.address}) {
      const auto found = std::ranges::lower_bound(blocks, address, {}, &Inventory::Item::address);
      if (address != 0 && found != blocks.end() && found->address == address && !found->pending) return &*found;
    }
    return nullptr;
  }

  std::vector<Inventory::Use> uses_of(const BufferRecord::Uses& last) {
    std::vector<Inventory::Use> uses;
    if (last.write) uses.push_back({last.write->time, origin_index(last.write->origin), true});
    if (last.read) uses.push_back({last.read->time, origin_index(last.read->origin), false});
    if (uses.size() == 2 && uses[1].time > uses[0].time) std::swap(uses[0], uses[1]);
    return uses;
  }

  std::uint32_t origin_index(recording::OriginId id) {
    const auto [entry, fresh] = origins_.try_emplace(id, static_cast<std::uint32_t>(origins_.size()));
    if (fresh) {
      const recording::Origin& origin = model_.origin(id);
      const std::string_view stream = model_.text(origin.stream);
      inventory_.origins.push_back({site_text(recording::site_of(model_, id)),
                                    stream.empty() ? "host" : printable(stream), origin.thread, id, origin.category,
                                    printable(model_.text(origin.module).substr(0, Label::max_bytes))});
    }
    return entry->second;
  }

  std::uint32_t status_index(std::string_view status) {
    const auto [entry, fresh] = statuses_.try_emplace(status, static_cast<std::uint32_t>(statuses_.size()));
    if (fresh) inventory_.statuses.push_back(printable(status));
    return entry->second;
  }

  const HeapModel& model_;
  Inventory& inventory_;
  std::unordered_map<recording::OriginId, std::uint32_t> origins_;
  std::unordered_map<std::string_view, std::uint32_t> statuses_;
};

}  // namespace

recording::OffDevice Inventory::off_device(std::uint64_t address, std::uint64_t bytes) const {
  const auto end_of = [](const recording::Relocated& range) { return range.address + range.bytes; };
  recording::OffDevice found;
  for (auto range = std::ranges::upper_bound(relocations, address, {}, end_of);
       range != relocations.end() && range->address < address + bytes; ++range) {
    (range->to == Residency::host ? found.overflowed : found.asleep) +=
        std::min(end_of(*range), address + bytes) - std::max(range->address, address);
  }
  return found;
}

Inventory::Key Inventory::key_of(std::size_t item) const {
  if (item < blocks) return {items[item].address, items[item].born};
  return {.buffer = buffers[items[item].buffer].id};
}

std::optional<std::size_t> Inventory::find(const Key& key) const {
  const auto first_buffer = items.begin() + static_cast<std::ptrdiff_t>(blocks);
  const auto found = key.buffer
                         ? std::ranges::lower_bound(first_buffer, items.end(), *key.buffer, {},
                                                    [this](const Item& item) { return buffers[item.buffer].id; })
                         : std::ranges::lower_bound(items.begin(), first_buffer, key.address, {}, &Item::address);
  const auto index = static_cast<std::size_t>(found - items.begin());
  if (index == items.size() || key_of(index) != key) return std::nullopt;
  return index;
}

Inventory inventory_of(const HeapModel& model, HeapId heap, Time now) {
  Inventory inventory{.time = now};
  for (const recording::HeapFigures& figures : model.heaps()) {
    if (figures.heap.id != heap) continue;
    InventoryBuilder builder{model, inventory};
    builder.add_blocks(figures);
    builder.add_buffers(figures.heap);
    inventory.mappings = model.mappings(heap);
    inventory.relocations = model.relocations(heap);
    std::ranges::sort(inventory.relocations, {}, &recording::Relocated::address);
  }
  return inventory;
}

std::string format_age(const Inventory& inventory, Time time) {
  return time < Time{} ? std::string{unavailable} : format_seconds(seconds({time, inventory.time}));
}

}  // namespace tidemark::viewer
