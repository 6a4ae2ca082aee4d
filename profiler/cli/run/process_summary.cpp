#include "cli/run/process_summary.hpp"

#include <algorithm>
#include <exception>
#include <map>
#include <utility>

#include "tidemark/error_message.hpp"
#include "tidemark/recording/report.hpp"
#include "tidemark/units.hpp"

#include "analysis/findings/ranks.hpp"
#include "analysis/report/kernel_costs.hpp"
#include "analysis/report/wording.hpp"

namespace tidemark::launcher {
namespace {

constexpr std::size_t named_holders = 4;
/// The rest of a recording is read from the file again, if it is needed.
constexpr std::size_t bytes_in_memory = 16_MiB;

using Holders = std::vector<ProcessSummary::Holder>;

Holders largest_of(Holders holders) {
  std::ranges::stable_sort(holders, std::greater{}, &ProcessSummary::Holder::bytes);
  if (holders.size() <= named_holders + 1) return holders;

  ProcessSummary::Holder rest{command::counted(holders.size() - named_holders, "other")};
  for (; holders.size() > named_holders; holders.pop_back()) rest.bytes += holders.back().bytes;
  holders.push_back(std::move(rest));
  return holders;
}

Holders by_library(const recording::Report& report, std::string_view device) {
  Holders holders;
  for (const recording::LibraryFigures& row : report.libraries) {
    if (row.device == device && row.kind == "device" && row.peak > 0) holders.push_back({row.library, row.peak});
  }
  return largest_of(std::move(holders));
}

Holders by_label(const std::vector<recording::Owner>& owners) {
  std::map<std::string_view, std::uint64_t> sums;
  for (const recording::Owner& owner : owners) sums[owner.site.label] += static_cast<std::uint64_t>(owner.bytes);
  Holders holders;
  holders.reserve(sums.size());
  for (const auto& [label, bytes] : sums)
    holders.push_back({std::string{label.empty() ? recording::no_label : label}, bytes});
  return largest_of(std::move(holders));
}

ProcessSummary::Peak peak_of(const recording::Report& report, const recording::OwnedPeak& peak) {
  ProcessSummary::Peak result{.device = peak.device,
                              .bytes = peak.bytes,
                              .step = command::describe_step(peak),
                              .categories = command::describe_categories(peak),
                              .libraries = by_library(report, peak.device),
                              .is_recorded = peak.bytes == peak.recorded.requested};
  const bool has_own_labels = std::ranges::any_of(peak.owners, [&](const recording::Owner& owner) {
    return !owner.site.label.empty() &&
           std::ranges::count(report.libraries, owner.site.label, &recording::LibraryFigures::library) == 0;
  });
  if (has_own_labels) result.labels = by_label(peak.owners);
  for (const recording::DeviceMemory& device : report.devices) {
    if (device.device != peak.device) continue;
    result.description = command::describe_device(device);
    result.unattributed = device.unattributed;
  }
  return result;
}

}  // namespace

ProcessSummary::ProcessSummary(run::Handshake handshake, bool has_ended)
    : process{std::move(handshake)}, caveat{"not recorded"} {
  if (process.recording.empty()) return;
  try {
    const auto report = recording::Report::read(process.recording, bytes_in_memory);
    program = command::describe_program(report.end->process());
    for (const recording::OwnedPeak& peak : report.peaks) peaks.push_back(peak_of(report, peak));
    peak_lines = recording::lines_at_peak(report.peaks);
    findings = report.findings;
    kernels = command::describe_kernels(report);
    has_worked = !report.heaps.empty() || report.kernels.runs > 0;
    caveat = has_ended ? command::describe_caveat(report) : "still running";
    is_read = true;
  } catch (const std::exception& error) {
    caveat = std::string{"no recording to read: "} + error_message(error);
  }
}

}  // namespace tidemark::launcher
