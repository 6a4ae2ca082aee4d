#include <map>

#include "tidemark/recording/figures.hpp"

#include "analysis/reader/figures/series.hpp"
#include "analysis/reader/numbers.hpp"

namespace tidemark::recording {
namespace {

void add_reading(DeviceFigures& device, const HeapModel& model, const Series& series) {
  if (series.metric == "tidemark_device_info") {
    // The categories' gauges do not know the hardware, and outlast the allocator that does.
    if (!label_of(series, "model").empty()) device.model = label_of(series, "model");
  } else if (series.metric == "tidemark_device_capacity_bytes") {
    device.capacity = count_of(model, series.id);
  } else if (series.metric == "tidemark_device_memory_bytes" && label_of(series, "state") == "other") {
    device.others = count_of(model, series.id);
  } else if (series.metric == "tidemark_device_unattributed_bytes") {
    device.unattributed = count_of(model, series.id);
    device.is_watched_at_driver = true;
  }
}

std::uint64_t moved_to_host(const HeapModel& model) {
  std::uint64_t total = 0;
  for (const Series& series : model.series()) {
    if (series.metric == "tidemark_overflow_moved_bytes_total" && label_of(series, "direction") == "download") {
      add_to(total, count_of(model, series.id).value_or(0));
    }
  }
  return total;
}

}  // namespace

ProcessFigures process_figures(const HeapModel& model) {
  return {.ooms = total_of(model, "tidemark_ooms_total"),
          .spilled_bytes = total_of(model, "tidemark_spilled_bytes_total"),
          .moved_to_host = moved_to_host(model),
          .ledger_stopped = total_of(model, "tidemark_ledger_stopped") > 0};
}

std::vector<DeviceFigures> device_readings(const HeapModel& model) {
  std::map<std::string_view, DeviceFigures> by_name;
  for (const Series& series : model.series()) {
    if (series.metric.starts_with("tidemark_device_") || series.metric == "tidemark_kernel_runs_total") {
      add_reading(by_name[label_of(series, "device")], model, series);
    }
  }
  std::vector<DeviceFigures> devices;
  devices.reserve(by_name.size());
  for (auto& [name, device] : by_name) devices.emplace_back(std::move(device)).device = name;
  return devices;
}

}  // namespace tidemark::recording
