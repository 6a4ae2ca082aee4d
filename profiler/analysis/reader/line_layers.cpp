#include "analysis/reader/line_layers.hpp"

#include <algorithm>
#include <functional>
#include <utility>

#include <fmt/format.h>

#include "tidemark/recording/site.hpp"

namespace tidemark::recording {

void name_by_line(NamedGroup& group, const HeapModel& model) {
  Site site = site_of(model, group.origin);
  if (site.file.empty()) return;
  group.name = fmt::format("{}:{}", site.file, site.line);
  group.source = std::move(site.source);
}

std::vector<MemoryCurve::Layer> merge_lines(std::vector<MemoryCurve::Layer> layers, std::size_t most) {
  MemoryCurve::Layer others = std::move(layers.back());
  layers.pop_back();
  std::vector<MemoryCurve::Layer> merged;
  for (MemoryCurve::Layer& layer : layers) {
    const auto same = std::ranges::find(merged, layer.name, &MemoryCurve::Layer::name);
    if (same == merged.end() && merged.size() < most) {
      merged.push_back(std::move(layer));
    } else {
      std::vector<double>& sums = (same != merged.end() ? *same : others).bytes;
      std::ranges::transform(sums, layer.bytes, sums.begin(), std::plus{});
    }
  }
  merged.push_back(std::move(others));
  return merged;
}

}  // namespace tidemark::recording
