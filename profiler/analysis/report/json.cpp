#include "analysis/report/json.hpp"

#include <cstdio>

#include "tidemark/recording/driver_findings.hpp"
#include "tidemark/recording/kernel_figures.hpp"

#include "analysis/report/output.hpp"
#include "analysis/report/wording.hpp"

namespace tidemark::command {

using namespace recording;

namespace {

/// Resolving a stack reads debug information, which is slow.
constexpr std::size_t owners_with_stacks = 100;

Json site_json(const Site& site) {
  return {{"label", site.label},
          {"scopes", site.scopes},
          {"file", site.file.empty() ? Json{} : Json(site.file)},
          {"line", site.file.empty() ? Json{} : Json(site.line)},
          {"function", site.function}};
}

void add_stack(Json& row, const Summary& summary, OriginId origin) {
  for (const Frame& frame : summary.stack_of(origin)) {
    Json& added = row["stack"].emplace_back(Json{{"function", frame.function}});
    if (!frame.file.empty()) added.update({{"file", frame.file}, {"line", frame.line}});
  }
}

Json& append_owner(Json& list, const Summary& summary, const Owner& owner) {
  Json& row = list.emplace_back(owner_json(owner));
  if (list.size() <= owners_with_stacks) add_stack(row, summary, owner.origin);
  return row;
}

/// `site_json` with more fields, for each finding.
template <class Findings, class More>
Json list_by_site(const Findings& findings, const More& more) {
  Json list = Json::array();
  for (const auto& finding : findings) list.emplace_back(site_json(finding.site)).update(more(finding));
  return list;
}

Json devices_json(const Summary& summary) {
  Json list = Json::array();
  for (const DeviceLedger& device : device_ledgers(*summary.end)) {
    list.push_back({{"device", device.device},
                    {"model", device.model.empty() ? Json{} : Json(device.model)},
                    {"total_bytes", or_null(device.total)},
                    {"reserved_bytes", device.bytes.reserved},
                    {"unattributed_bytes", or_null(device.unattributed)},
                    {"other_bytes", or_null(device.others)},
                    {"free_bytes", or_null(device.free)}});
  }
  return list;
}

Json peaks_json(const Summary& summary) {
  Json list = Json::array();
  for (const Summary::Peak& peak : summary.peaks) {
    Json owners = Json::array();
    for (const Owner& owner : peak.owners) append_owner(owners, summary, owner);
    list.push_back({{"device", peak.device},
                    {"bytes", peak.bytes},
                    {"recorded_bytes", peak.recorded.requested},
                    {"at_seconds", or_null(peak.recorded.time)},
                    {"owners", std::move(owners)}});
  }
  return list;
}

Json leftovers_json(const Summary& summary, const std::vector<Summary::Leak>& leftovers) {
  Json list = Json::array();
  for (const auto& [heap, owner] : leftovers) append_owner(list, summary, owner)["heap"] = heap;
  return list;
}

Json libraries_json(const HeapModel& model) {
  Json list = Json::array();
  for (const LibraryFigures& row : libraries(model)) {
    list.push_back({{"library", row.library},
                    {"device", row.device},
                    {"kind", row.kind},
                    {"bytes", row.reserved},
                    {"peak_bytes", row.peak},
                    {"allocations", row.allocations}});
  }
  return list;
}

Json copies_json(const HeapModel& model) {
  Json list = Json::array();
  for (const CopyFigures& row : driver_copies(model)) {
    list.push_back({{"device", row.device},
                    {"direction", row.direction},
                    {"kind", row.kind},
                    {"size", row.size},
                    {"copies", row.copies},
                    {"bytes", row.bytes}});
  }
  return list;
}

Json heaps_json(const Summary& summary) {
  const HeapModel& model = *summary.end;
  Json list = Json::array();
  for (const HeapFigures& heap : used_heaps(model)) {
    const std::string name = heap_name(model, heap.heap.id);
    std::uint64_t leaked = heap.bytes.requested;
    for (const Summary::Leak& held : summary.held) {
      if (held.heap == name) leaked -= static_cast<std::uint64_t>(held.owner.bytes);
    }
    list.push_back({{"heap", name},
                    {"device", model.text(heap.heap.device)},
                    {"kind", to_string(heap.heap.kind)},
                    {"from_driver", heap.heap.from_driver},
                    {"held_at_exit", heap.heap.held_at_exit},
                    {"limit_bytes", heap.heap.limit == 0 ? Json{} : Json(heap.heap.limit)},
                    {"peak_live_bytes", heap.peak_requested},
                    {"peak_reserved_bytes", heap.peak_reserved},
                    {"allocations", heap.allocations},
                    {"frees", heap.frees},
                    {"leaked_bytes", leaked}});
  }
  return list;
}

Json ooms_json(const Summary& summary) {
  Json list = Json::array();
  for (const auto& [time, refused] : summary.end->refusals()) {
    Json& row = list.emplace_back(site_json(site_of(*summary.end, refused.origin)));
    row.update({{"bytes", refused.bytes},
                {"heap", heap_name(*summary.end, refused.heap)},
                {"at_seconds", or_null(time)},
                {"explanation", refused.explanation}});
    add_stack(row, summary, refused.origin);
  }
  return list;
}

Json locality_json(const HeapModel& model) {
  return list_by_site(locality_checks(model), [](const LocalityChecks& finding) {
    Json verdicts = Json::object();
    for (const LocalityChecks::Verdict& verdict : finding.verdicts) verdicts[verdict.name] = verdict.count;
    return Json{{"device", finding.device}, {"unusable", finding.unusable}, {"verdicts", std::move(verdicts)}};
  });
}

Json bounces_json(const HeapModel& model) {
  return list_by_site(bounce_totals(model), [](const BounceTotals& finding) {
    return Json{{"device", finding.device}, {"transfers", finding.transfers}, {"bytes", finding.bytes}};
  });
}

Json caches_json(const HeapModel& model) {
  Json list = Json::array();
  for (const CacheFigures& cache : caches(model)) {
    list.emplace_back(Json{{"device", cache.device}, {"cache", cache.counts.name}}).update(cache_json(cache.counts));
  }
  return list;
}

Json calls_json(const HeapModel& model) {
  Json list = Json::array();
  for (const auto& [host, device] : calls(model)) {
    Json& row = list.emplace_back(Json{{"call", host.name}});
    row.update(times_json(host));
    row.update({{"max_seconds", or_null(if_timed(host, host.maximum))},
                {"errors", host.errors},
                {"on_device", device ? times_json(*device) : Json{}}});
  }
  return list;
}

/// Null if they were never traced.
Json kernels_json(const HeapModel& model) {
  const KernelFigures found = kernel_figures(model);
  if (!found.tracing) return {};
  Json json{
      {"tracing", to_string(*found.tracing)},   {"dropped_records", found.dropped}, {"unfinished", found.unfinished},
      {"paused_seconds", found.paused.count()}, {"by_name", Json::array()},         {"by_owner", Json::array()}};
  for (const KernelCost& cost : found.by_name) {
    json["by_name"].push_back({{"name", cost.name},
                               {"kind", cost.kind},
                               {"device", cost.device},
                               {"runs", cost.runs},
                               {"total_seconds", cost.total.count()},
                               {"max_seconds", or_null(cost.longest)},
                               {"bytes", or_null(cost.bytes)}});
  }
  for (const KernelCost& cost : found.by_owner) {
    json["by_owner"].push_back({{"op", cost.name},
                                {"scopes", cost.scopes},
                                {"device", cost.device},
                                {"runs", cost.runs},
                                {"total_seconds", cost.total.count()}});
  }
  return json;
}

}  // namespace

Json or_null(std::optional<CallStats::Seconds> duration) { return duration ? Json(duration->count()) : Json{}; }

Json owner_json(const Owner& owner) {
  Json json = site_json(owner.site);
  json.update({{"bytes", owner.bytes}, {"blocks", owner.blocks}});
  return json;
}

Json cache_json(const CacheStats& cache) {
  const auto hits = static_cast<double>(cache.hits);
  return {
      {"hits", cache.hits}, {"misses", cache.misses}, {"hit_rate", hits / (hits + static_cast<double>(cache.misses))}};
}

Json times_json(const CallStats& call) {
  return {{"count", call.count},
          {"total_seconds", or_null(if_timed(call, call.total))},
          {"mean_seconds", or_null(if_timed(call, call.mean))},
          {"p50_seconds", or_null(percentile(call, 0.5))},
          {"p90_seconds", or_null(percentile(call, 0.9))},
          {"p99_seconds", or_null(percentile(call, 0.99))}};
}

Json totals_json(const Summary& summary) {
  return {{"recording", summary.name},
          {"device", summary.peaks.empty() ? Json{} : Json(summary.peaks.front().device)},
          {"peak_live_bytes", summary.peak_live_bytes()},
          {"allocations", summary.allocations},
          {"frees", summary.frees},
          {"leaked_bytes", summary.leaked_bytes},
          {"leaked_host_bytes", summary.leaked_host_bytes},
          {"oom_count", oom_count(*summary.end)},
          {"truncated", summary.status.truncated},
          {"damaged", !summary.status.problems.empty()},
          {"ledger_stopped", ledger_stopped(*summary.end)},
          {"running", summary.is_running()},
          {"seconds", summary.duration().count()},
          {"events", summary.events},
          {"dropped_events", summary.end->dropped()},
          {"unmatched_events", unmatched_events(*summary.end)}};
}

Json report_json(const Summary& summary) {
  const HeapModel& model = *summary.end;
  const Process& process = model.process();
  Json json = totals_json(summary);
  json["damage"] = summary.status.problems;
  json["process"] = {{"id", process.id},
                     {"command", process.command},
                     {"machine", process.machine},
                     {"version", process.version},
                     {"rank", process.rank ? Json(*process.rank) : Json()}};
  json["devices"] = devices_json(summary);
  json["heaps"] = heaps_json(summary);
  json["peaks"] = peaks_json(summary);
  json["leaks"] = leftovers_json(summary, summary.leaks);
  json["held"] = leftovers_json(summary, summary.held);
  json["libraries"] = libraries_json(model);
  json["copies"] = copies_json(model);
  json["ooms"] = ooms_json(summary);
  json["locality"] = locality_json(model);
  json["bounces"] = bounces_json(model);
  json["caches"] = caches_json(model);
  json["calls"] = calls_json(model);
  json["kernels"] = kernels_json(model);
  return json;
}

std::string to_text(const Json& json, int indent) {
  return json.dump(indent, ' ', true, Json::error_handler_t::replace);
}

void print_json(const Json& json) {
  std::puts(to_text(json, 2).c_str());  // fmt would first copy it, and it may be large
  flush(stdout, "standard output");
}

}  // namespace tidemark::command
