#include "cli/run/scrape.hpp"

#include <algorithm>
#include <string>

namespace tidemark::launcher {
namespace {

using prometheus::ClientMetric;
using prometheus::MetricFamily;
using prometheus::MetricType;

constexpr const char* rank_label = "rank";
constexpr const char* ordinal_label = "process";

ClientMetric labelled(ClientMetric series, const ProcessMetrics& share) {
  // A program's label that clashes with one of ours is renamed, as Prometheus does it.
  for (ClientMetric::Label& label : series.label) {
    if (label.name == rank_label || label.name == ordinal_label) label.name.insert(0, "exported_");
  }
  if (share.rank) series.label.push_back({rank_label, std::to_string(*share.rank)});
  series.label.push_back({ordinal_label, std::to_string(share.ordinal)});
  return series;
}

void add_family(run::Metrics& all, const MetricFamily& family, const ProcessMetrics& share) {
  auto merged = std::ranges::find(all, family.name, &MetricFamily::name);
  if (merged == all.end()) merged = all.insert(merged, {.name = family.name, .help = family.help, .type = family.type});
  if (merged->type != family.type) return;
  for (const ClientMetric& series : family.metric) merged->metric.push_back(labelled(series, share));
}

MetricFamily gauge(const char* name, const char* help, std::size_t value,
                   std::vector<ClientMetric::Label> labels = {}) {
  return {name, help, MetricType::Gauge, {{.label = std::move(labels), .gauge = {static_cast<double>(value)}}}};
}

}  // namespace

run::Metrics merge(const std::vector<ProcessMetrics>& shares) {
  run::Metrics all{gauge("tidemark_run_processes", "Processes of the run that are being watched now.", shares.size())};
  for (const ProcessMetrics& share : shares) {
    add_family(all,
               gauge("tidemark_run_process_up", "1 if the process answered in time, and 0 if its figures are older.",
                     share.is_up ? 1 : 0, {{"pid", std::to_string(share.process)}}),
               share);
    if (share.metrics == nullptr) continue;
    for (const MetricFamily& family : *share.metrics) add_family(all, family, share);
  }
  return all;
}

}  // namespace tidemark::launcher
