#include "tidemark/recording/devices.hpp"

#include <algorithm>
#include <map>

#include <fmt/format.h>

#include "tidemark/saturating.hpp"

#include "analysis/reader/numbers.hpp"

namespace tidemark::recording {
namespace {

void add_heap(DeviceMemory& memory, const HeapFigures& heap) {
  if (heap.peak_reserved > 0 || heap.peak_requested > 0) memory.heaps.push_back(heap.heap.id);
  if (heap.heap.from_driver) memory.is_watched_at_driver = true;
  if (heap.heap.kind != MemoryKind::device) return;
  for (const auto state :
       {&Ledger::reserved, &Ledger::requested, &Ledger::padding, &Ledger::pending, &Ledger::cached}) {
    add_to(memory.bytes.*state, heap.bytes.*state);
  }
  for (const auto state : {&OffDevice::overflowed, &OffDevice::asleep, &OffDevice::offloaded}) {
    add_to(memory.off_device.*state, heap.off_device.*state);
  }
}

/// Makes the parts add up to the total. The driver is read a few times a second, but the heaps are known at every
/// event. Other processes' memory changes more slowly than free memory, so it is kept from the last reading and `free`
/// is derived.
void balance(DeviceMemory& memory) {
  if (!memory.total || !memory.others) {
    memory.others.reset();
    return;
  }
  const std::uint64_t rest = sub_sat(*memory.total, memory.resident());
  memory.others = std::min(*memory.others, rest);
  memory.free = rest - *memory.others;
  if (!memory.unattributed) return;
  memory.unattributed = std::min(*memory.unattributed, *memory.others);
  *memory.others -= *memory.unattributed;
}

}  // namespace

std::string heap_name(const HeapModel& model, HeapId heap) {
  const auto id = static_cast<std::size_t>(heap);
  if (id == 0 || id > model.heaps().size()) return "unknown heap";

  const Heap& found = model.heaps()[id - 1].heap;
  const SiblingHeaps siblings = model.siblings(heap);
  std::string name = fmt::format("{} {}", model.text(found.device), to_string(found.kind));
  if (found.from_driver && siblings.all > 1) name += " (libraries)";
  if (found.framework != TextId{}) name += fmt::format(" ({})", model.text(found.framework));
  if (siblings.alike > 1) name += fmt::format(" #{}", siblings.number);
  return name;
}

HeapId main_heap(const HeapModel& model) {
  const auto heaps = model.heaps();
  const auto best = std::ranges::max_element(heaps, {}, [](const HeapFigures& figures) {
    return std::pair{figures.heap.kind == MemoryKind::device, figures.peak_requested};
  });
  return best == heaps.end() ? HeapId{} : best->heap.id;
}

std::vector<DeviceMemory> device_memory(const HeapModel& model) {
  std::map<std::string, DeviceMemory> by_device;
  for (const DeviceFigures& read : device_readings(model)) {
    by_device[read.device] = {.model = read.model,
                              .total = read.capacity,
                              .others = read.others,
                              .unattributed = read.unattributed,
                              .is_watched_at_driver = read.is_watched_at_driver};
  }
  for (const HeapFigures& heap : model.heaps()) add_heap(by_device[std::string{model.text(heap.heap.device)}], heap);

  std::vector<DeviceMemory> devices;
  for (auto& [device, memory] : by_device) {
    memory.device = device;
    balance(memory);
    devices.push_back(std::move(memory));
  }
  return devices;
}

}  // namespace tidemark::recording
