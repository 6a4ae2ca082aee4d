#include "analysis/report/json.hpp"

#include "analysis/report/wording.hpp"

namespace tidemark::command {

using namespace recording;

namespace {

/// Resolving a stack reads debug information, which is slow.
constexpr std::size_t owners_with_stacks = 100;

Json text_or_null(std::string_view text) { return text.empty() ? Json{} : Json(text); }

Json site_json(const Site& site) {
  return {{"label", site.label},
          {"scopes", site.scopes},
          {"file", site.file.empty() ? Json{} : Json(site.file)},
          {"line", site.file.empty() ? Json{} : Json(site.line)},
          {"function", site.function},
          {"source", site.source}};
}

void add_stack(Json& row, const Report& report, OriginId origin) {
  for (const Frame& frame : report.stack_of(origin)) {
    Json& added = row["stack"].emplace_back(Json{{"function", frame.function}});
    if (!frame.file.empty()) added.update({{"file", frame.file}, {"line", frame.line}});
    if (!frame.source.empty()) added["source"] = frame.source;
  }
}

Json& append_owner(Json& list, const Report& report, const Owner& owner) {
  Json& row = list.emplace_back(owner_json(owner));
  if (list.size() <= owners_with_stacks) add_stack(row, report, owner.origin);
  return row;
}

/// `site_json` with more fields, for each row.
template <class Rows, class More>
Json list_by_site(const Rows& rows, const More& more) {
  Json list = Json::array();
  for (const auto& row : rows) list.emplace_back(site_json(row.site)).update(more(row));
  return list;
}

Json devices_json(const Report& report) {
  Json list = Json::array();
  for (const DeviceMemory& device : report.devices) {
    list.push_back({{"device", device.device},
                    {"model", device.model.empty() ? Json{} : Json(device.model)},
                    {"total_bytes", or_null(device.total)},
                    {"reserved_bytes", device.bytes.reserved},
                    {"overflowed_bytes", device.off_device.overflowed},
                    {"asleep_bytes", device.off_device.asleep},
                    {"offloaded_bytes", device.off_device.offloaded},
                    {"unattributed_bytes", or_null(device.unattributed)},
                    {"other_bytes", or_null(device.others)},
                    {"free_bytes", or_null(device.free)}});
  }
  return list;
}

Json categories_json(const CategoryBytes& bytes) {
  Json json = Json::object();
  for (std::size_t category = 0; category < bytes.size(); ++category) json[category_names[category]] = bytes[category];
  return json;
}

Json peaks_json(const Report& report) {
  Json list = Json::array();
  for (const OwnedPeak& peak : report.peaks) {
    Json owners = Json::array();
    for (const Owner& owner : peak.owners) append_owner(owners, report, owner);
    Json modules = Json::array();
    for (const ModuleShare& share : peak.modules) {
      modules.push_back(
          {{"module", share.module}, {"bytes", share.bytes}, {"categories", categories_json(share.categories)}});
    }
    list.push_back({{"device", peak.device},
                    {"bytes", peak.bytes},
                    {"recorded_bytes", peak.recorded.requested},
                    {"at_seconds", or_null(peak.recorded.time)},
                    {"step", or_null(peak.step)},
                    {"categories", categories_json(peak.categories)},
                    {"leaked", categories_json(peak.leaked)},
                    {"modules", std::move(modules)},
                    {"owners", std::move(owners)}});
  }
  return list;
}

Json growth_json(const SteadyGrowth& growth) {
  Json parts = Json::array();
  for (const Owner& part : growth.parts) parts.push_back(owner_json(part));
  return {{"repetitions", growth.repetitions},
          {"in_steps", growth.is_in_steps},
          {"from_seconds", or_null(growth.when.begin)},
          {"to_seconds", or_null(growth.when.end)},
          {"held_by", growth.holder ? Json(describe(*growth.holder)) : Json{}},
          {"doubt", text_or_null(growth.doubt)},
          {"parts", std::move(parts)}};
}

Json leftovers_json(const Report& report, const std::vector<Report::Leftover>& leftovers) {
  Json list = Json::array();
  for (const Report::Leftover& left : leftovers) {
    append_owner(list, report, left.owner)
        .update({{"heap", left.heap_name}, {"growth", left.growth ? growth_json(*left.growth) : Json{}}});
  }
  return list;
}

Json libraries_json(const Report& report) {
  Json list = Json::array();
  for (const LibraryFigures& row : report.libraries) {
    list.push_back({{"library", row.library},
                    {"device", row.device},
                    {"kind", row.kind},
                    {"bytes", row.reserved},
                    {"peak_bytes", row.peak},
                    {"allocations", row.allocations}});
  }
  return list;
}

Json copies_json(const Report& report) {
  Json list = Json::array();
  for (const CopyFigures& row : report.copies) {
    list.push_back({{"device", row.device},
                    {"direction", row.direction},
                    {"kind", row.kind},
                    {"size", row.size},
                    {"copies", row.copies},
                    {"bytes", row.bytes}});
  }
  return list;
}

Json heaps_json(const Report& report) {
  const HeapModel& model = *report.end;
  Json list = Json::array();
  for (const HeapFigures& heap : report.heaps) {
    const std::string name = heap_name(model, heap.heap.id);
    std::uint64_t leaked = 0;
    for (const Report::Leftover& leak : report.leaks) {
      if (leak.heap == heap.heap.id) leaked += static_cast<std::uint64_t>(leak.owner.bytes);
    }
    list.push_back({{"heap", name},
                    {"device", model.text(heap.heap.device)},
                    {"kind", to_string(heap.heap.kind)},
                    {"from_driver", heap.heap.from_driver},
                    {"held_at_exit", heap.heap.held_at_exit},
                    {"framework", text_or_null(model.text(heap.heap.framework))},
                    {"sampled", heap.heap.role == Heap::Role::sampled_cache},
                    {"parent", heap.heap.parent == HeapId{} ? Json{} : Json(heap_name(model, heap.heap.parent))},
                    {"limit_bytes", heap.heap.limit == 0 ? Json{} : Json(heap.heap.limit)},
                    {"peak_live_bytes", heap.peak_requested},
                    {"peak_reserved_bytes", heap.peak_reserved},
                    {"allocations", heap.allocations},
                    {"frees", heap.frees},
                    {"live_bytes", heap.bytes.requested},
                    {"categories", categories_json(heap.by_category)},
                    {"leaked_bytes", leaked}});
  }
  return list;
}

Json ooms_json(const Report& report) {
  Json list = Json::array();
  for (const auto& [time, refused] : report.end->oom_events()) {
    Json& row = list.emplace_back(site_json(site_of(*report.end, refused.origin)));
    row.update({{"bytes", refused.bytes},
                {"heap", heap_name(*report.end, refused.heap)},
                {"at_seconds", or_null(time)},
                {"explanation", refused.explanation}});
    add_stack(row, report, refused.origin);
  }
  return list;
}

Json overflows_json(const Report& report) {
  const auto moves_json = [](const MoveTotals& row) {
    return Json{{"moves", row.moves}, {"bytes", row.bytes}, {"stalled_seconds", or_null(row.stalled)}};
  };
  Json list = Json::array();
  for (const Overflow& overflow : report.overflows) {
    list.push_back({{"heap", heap_name(*report.end, overflow.heap)},
                    {"peak_bytes", overflow.peak},
                    {"to_host_bytes", overflow.to_host},
                    {"to_device_bytes", overflow.to_device},
                    {"stalled_seconds", or_null(overflow.stalled)},
                    {"owners", list_by_site(overflow.owners, moves_json)},
                    {"causes", list_by_site(overflow.causes, moves_json)}});
  }
  return list;
}

Json locality_json(const Report& report) {
  return list_by_site(locality_checks(*report.end), [](const LocalityChecks& row) {
    Json verdicts = Json::object();
    for (const LocalityChecks::Verdict& verdict : row.verdicts) verdicts[verdict.name] = verdict.count;
    return Json{{"device", row.device}, {"unusable", row.unusable}, {"verdicts", std::move(verdicts)}};
  });
}

Json holders_json(const Report& report) {
  using enum HoldersFound::Occasion;
  Json list = Json::array();
  for (const auto& [occasion, word] : {std::pair{exit, "exit"}, {oom, "oom"}, {request, "request"}}) {
    for (const Holder& holder : report.end->holders(occasion)) {
      list.emplace_back(site_json(site_of(*report.end, holder.origin)))
          .update({{"found_at", word},
                   {"name", holder.name},
                   {"description", holder.description},
                   {"chain", holder.chain},
                   {"bytes", holder.bytes},
                   {"blocks", holder.blocks}});
    }
  }
  return list;
}

Json bounces_json(const Report& report) {
  return list_by_site(report.bounces, [](const BounceTotals& row) {
    return Json{{"device", row.device}, {"transfers", row.transfers}, {"bytes", row.bytes}};
  });
}

Json caches_json(const Report& report) {
  Json list = Json::array();
  for (const CacheFigures& cache : report.caches) {
    list.emplace_back(Json{{"device", cache.device}, {"cache", cache.counts.name}}).update(cache_json(cache.counts));
  }
  return list;
}

Json calls_json(const Report& report) {
  Json list = Json::array();
  for (const auto& [host, device] : report.calls) {
    Json& row = list.emplace_back(Json{{"call", host.name}});
    row.update(times_json(host));
    row.update({{"max_seconds", or_null(if_timed(host, host.maximum))},
                {"errors", host.errors},
                {"on_device", device ? times_json(*device) : Json{}}});
  }
  return list;
}

/// Null if they were never traced.
Json kernels_json(const Report& report) {
  const KernelFigures& found = report.kernels;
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

Json totals_json(const Report& report) {
  return {{"recording", report.name},
          {"device", report.peaks.empty() ? Json{} : Json(report.peaks.front().device)},
          {"peak_live_bytes", report.peak_live_bytes()},
          {"allocations", report.allocations},
          {"frees", report.frees},
          {"leaked_bytes", report.leaked_bytes},
          {"leaked_host_bytes", report.leaked_host_bytes},
          {"unwatched_bytes", report.unwatched_bytes},
          {"steps", report.end->steps()},
          {"oom_count", report.ooms},
          {"truncated", report.status.truncated},
          {"damaged", !report.status.problems.empty()},
          {"ledger_stopped", report.ledger_stopped},
          {"running", report.is_running()},
          {"seconds", report.duration().count()},
          {"events", report.events},
          {"dropped_events", report.end->dropped()},
          {"unmatched_events", report.unmatched_events}};
}

Json finding_json(const Finding& finding, Json heap) {
  Json row{{"kind", finding.kind->id},
           {"severity", finding.kind->severity == FindingKind::Severity::error ? "error" : "warning"},
           {"what", finding.what},
           {"detail", finding.detail}};
  row.update(site_json(finding.site.value_or(Site{})));
  row.update({{"heap", std::move(heap)},
              {"at_seconds", finding.time ? or_null(*finding.time) : Json{}},
              {"held_by", text_or_null(finding.held_by)},
              {"chain", text_or_null(finding.chain)},
              {"advice", finding.advice},
              {"bytes", or_null(finding.bytes)},
              {"seconds", or_null(finding.seconds)},
              {"count", or_null(finding.count)},
              {"omitted", finding.omitted}});
  return row;
}

Json findings_json(const Report& report) {
  Json list = Json::array();
  for (const Finding& finding : report.findings) {
    list.push_back(
        finding_json(finding, finding.heap == HeapId{} ? Json{} : Json(heap_name(*report.end, finding.heap))));
  }
  return list;
}

Json report_json(const Report& report) {
  const Process& process = report.end->process();
  Json json = totals_json(report);
  json["damage"] = report.status.problems;
  json["process"] = {{"id", process.id},
                     {"command", process.command},
                     {"machine", process.machine},
                     {"version", process.version},
                     {"rank", process.rank ? Json(*process.rank) : Json()}};
  json["findings"] = findings_json(report);
  json["devices"] = devices_json(report);
  json["heaps"] = heaps_json(report);
  json["peaks"] = peaks_json(report);
  json["leaks"] = leftovers_json(report, report.leaks);
  json["held"] = leftovers_json(report, report.held);
  json["growing"] = leftovers_json(report, report.growing);
  json["unclear"] = leftovers_json(report, report.unclear);
  json["libraries"] = libraries_json(report);
  json["copies"] = copies_json(report);
  json["ooms"] = ooms_json(report);
  json["overflows"] = overflows_json(report);
  json["locality"] = locality_json(report);
  json["bounces"] = bounces_json(report);
  json["holders"] = holders_json(report);
  json["caches"] = caches_json(report);
  json["calls"] = calls_json(report);
  json["kernels"] = kernels_json(report);
  return json;
}

std::string to_text(const Json& json, int indent) {
  return json.dump(indent, ' ', true, Json::error_handler_t::replace);
}

}  // namespace tidemark::command
