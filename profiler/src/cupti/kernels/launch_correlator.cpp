#include "cupti/kernels/launch_correlator.hpp"

#include <fmt/format.h>

#include "tidemark/limit_notice.hpp"

#include "cupti/kernels/names.hpp"

namespace tidemark::kernels {
namespace {

constinit LimitNotice kernel_names_full;
constinit LimitNotice launches_full;

}  // namespace

void LaunchCorrelator::report_lost_launch() {
  launches_full.send(max_launches, "launches whose work has not been collected", "some kernels have no op or scopes");
}

void LaunchCorrelator::note(Correlation correlation, const Launch& launch) {
  if (launches_.insert_or_assign(correlation, launch).second) launch_order_.push_back(correlation);
  if (launch_order_.size() <= max_launches) return;
  launches_.erase(launch_order_.front());
  launch_order_.pop_front();
}

std::optional<Work> LaunchCorrelator::correlate(const ActivityRecord& run) {
  if (run.start == 0 || run.end < run.start) return std::nullopt;
  Work work{run.kind, name_of(run), device_of(run.device), run.stream, run.start, run.end, run.bytes};
  if (const auto found = launches_.find(run.correlation); found != launches_.end()) {
    work.launch = found->second;
  } else if (launch_order_.size() == max_launches && run.correlation < launch_order_.front()) {
    report_lost_launch();
  }
  return work;
}

Label LaunchCorrelator::name_of(const ActivityRecord& run) {
  if (run.kind == Kind::memset) return "memset";
  if (run.kind == Kind::copy) return fmt::format("copy {} to {}", run.from, run.to);
  if (const auto known = names_.find(run.symbol); known != names_.end()) return known->second;
  if (names_.size() == max_symbols) {
    kernel_names_full.send(max_symbols, "different kernels", "new ones are all \"(other kernels)\"");
    return "(other kernels)";
  }
  return names_.emplace(run.symbol, short_name(run.symbol)).first->second;
}

Label LaunchCorrelator::device_of(std::uint32_t ordinal) {
  Label& name = devices_[ordinal];
  if (name == Label{}) name = fmt::format("cuda:{}", ordinal);
  return name;
}

}  // namespace tidemark::kernels
