#include "launcher/outcome.hpp"

#include <algorithm>
#include <exception>
#include <map>
#include <utility>

#include "tidemark/units.hpp"

#include "command/summary.hpp"
#include "command/tables.hpp"
#include "command/wording.hpp"

namespace tidemark::launcher {
namespace {

constexpr std::size_t named_holders = 4;
/// The rest of a recording is read from the file again, if it is needed.
constexpr std::size_t bytes_in_memory = 16_MiB;

std::vector<Outcome::Holder> holders_of(const std::vector<recording::Owner>& owners) {
  std::map<std::string_view, std::uint64_t> sums;
  for (const recording::Owner& owner : owners) sums[owner.site.label] += static_cast<std::uint64_t>(owner.bytes);
  std::vector<Outcome::Holder> holders;
  holders.reserve(sums.size());
  for (const auto& [label, bytes] : sums) holders.push_back({std::string{label.empty() ? "unlabelled" : label}, bytes});
  std::ranges::stable_sort(holders, std::greater{}, &Outcome::Holder::bytes);
  if (holders.size() <= named_holders + 1) return holders;

  Outcome::Holder rest{command::counted(holders.size() - named_holders, "other")};
  for (; holders.size() > named_holders; holders.pop_back()) rest.bytes += holders.back().bytes;
  holders.push_back(std::move(rest));
  return holders;
}

Outcome::Peak peak_of(const command::Summary& summary, const command::Summary::Peak& peak) {
  Outcome::Peak result{.device = peak.device,
                       .bytes = peak.bytes,
                       .is_recorded = peak.bytes == peak.recorded.requested,
                       .holders = holders_of(peak.owners)};
  for (const recording::DeviceLedger& device : recording::device_ledgers(*summary.end)) {
    if (device.device != peak.device) continue;
    result.description = command::describe_device(device);
    result.unattributed = device.others;
  }
  return result;
}

std::string caveat_of(const command::Summary& summary, bool has_ended) {
  if (!has_ended) return "is still running";
  if (summary.status.truncated) return "did not exit in good order, so nothing that it held counts as a leak";
  return summary.status.problems.empty() ? "" : "has a damaged recording: " + summary.status.problems.front();
}

}  // namespace

Outcome::Outcome(run::Greeting greeting, bool has_ended) : process{std::move(greeting)}, caveat{"was not recorded"} {
  if (process.recording.empty()) return;
  try {
    const command::Summary summary{process.recording, bytes_in_memory};
    program = command::describe_program(summary.end->process());
    for (const command::Summary::Peak& peak : summary.peaks) peaks.push_back(peak_of(summary, peak));
    findings = command::lead_table(summary);
    has_allocated = !command::used_heaps(*summary.end).empty();
    caveat = caveat_of(summary, has_ended);
    is_read = true;
  } catch (const std::exception& error) {
    caveat = std::string{"left no recording to read: "} + error.what();
  }
}

}  // namespace tidemark::launcher
