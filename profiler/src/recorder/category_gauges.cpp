#include "recorder/category_gauges.hpp"

#include <algorithm>
#include <functional>
#include <mutex>
#include <utility>

namespace tidemark::events {
namespace {

constexpr Sample::Metric category_bytes{"tidemark_category_bytes", "Live device memory, by what it is to the program."};
constexpr Sample::Metric steps_total{"tidemark_steps_total", "Steps that the program's optimizer has taken."};

}  // namespace

class CategoryGauges::Device {
 public:
  explicit Device(std::string name) : name_{std::move(name)} {}

  void set(const CategoryBytes& bytes, std::uint64_t steps) {
    const std::scoped_lock lock{mutex_};
    bytes_ = bytes;
    steps_ = steps;
  }

 private:
  MemoryReport report() const {
    MemoryReport report{.device = name_};
    const std::scoped_lock lock{mutex_};
    for (std::size_t category = 0; category < bytes_.size(); ++category) {
      report.samples.push_back(
          {category_bytes, {{"category", std::string{category_names[category]}}}, bytes_[category]});
    }
    report.samples.push_back({steps_total, {}, steps_});
    return report;
  }

  const std::string name_;
  mutable std::mutex mutex_;
  CategoryBytes bytes_{};
  std::uint64_t steps_ = 0;
  MemorySource source_{[this] { return report(); }};  // last, as a scrape may begin at once
};

CategoryGauges::CategoryGauges() = default;

CategoryGauges::~CategoryGauges() = default;

void CategoryGauges::update(const recording::HeapModel& model) {
  std::map<recording::TextId, CategoryBytes> sums;
  for (const recording::HeapFigures& figures : model.heaps()) {
    const recording::TextId device = figures.heap.device;
    if (figures.heap.kind != MemoryKind::device) continue;
    std::ranges::transform(sums[device], figures.by_category, sums[device].begin(), std::plus{});
    if (figures.has_categories() && !devices_.contains(device)) {
      devices_[device] = std::make_unique<Device>(std::string{model.text(device)});
    }
  }
  for (const auto& [device, gauges] : devices_) gauges->set(sums[device], model.steps());
}

}  // namespace tidemark::events
