// A detector for each kind of finding, and at the end the table that names and ranks the kinds.

#include <algorithm>
#include <array>
#include <map>
#include <utility>

#include <fmt/format.h>

#include "tidemark/recording/finding.hpp"
#include "tidemark/recording/leftovers.hpp"
#include "tidemark/recording/wording.hpp"
#include "tidemark/units.hpp"

namespace tidemark::recording {
namespace {

using Findings = std::vector<Finding>;

/// One finding for each site and heap, which describes the first OOM there.
Findings detect_ooms(const Summary& summary) {
  const HeapModel& model = *summary.end;
  std::map<std::pair<HeapId, Site>, std::vector<const OomEvent*>> by_place;
  for (const OomEvent& oom : model.oom_events()) {
    by_place[{oom.what.heap, site_of(model, oom.what.origin)}].push_back(&oom);
  }
  Findings findings;
  for (const auto& [place, ooms] : by_place) {
    const auto& [time, first] = *ooms.front();
    findings.push_back(
        {.what = format_size(first.bytes) + " refused",
         .detail = fmt::format("it did not fit in {} at {}", heap_name(model, first.heap), format_duration(time)),
         .site = place.second,
         .heap = first.heap,
         .time = time,
         .bytes = first.bytes,
         .count = ooms.size()});
  }
  if (const std::uint64_t missing = summary.ooms - model.oom_events().size(); missing > 0) {
    findings.push_back({.what = counted(missing, "refusal") + " not on record",
                        .detail = "the allocator counted them, but their events were not kept",
                        .count = missing});
  }
  return findings;
}

Findings detect_unusable_pointers(const Summary& summary) {
  Findings findings;
  for (const LocalityChecks& checks : summary.pointer_checks) {
    if (checks.unusable == 0) continue;
    findings.push_back({.what = unusable_verdicts(checks) + (checks.unusable == 1 ? " pointer" : " pointers"),
                        .detail = fmt::format("a kernel on {} cannot use that memory", checks.device),
                        .site = checks.site,
                        .count = checks.unusable});
  }
  return findings;
}

/// `what` follows the owner's size, and `detail` its blocks and heap.
Finding finding_on_owner(const Summary& summary, HeapId heap, const Owner& owner, std::string_view what,
                         std::string_view detail) {
  const auto bytes = static_cast<std::uint64_t>(owner.bytes);
  const auto blocks = static_cast<std::uint64_t>(owner.blocks);
  // One line can own memory of several kinds, and the rows must tell them apart.
  const auto figures = std::ranges::find(summary.heaps, heap, [](const HeapFigures& each) { return each.heap.id; });
  const MemoryKind kind = figures == summary.heaps.end() ? MemoryKind::device : figures->heap.kind;
  const std::string of_kind = kind == MemoryKind::device ? "" : fmt::format(" {}", to_string(kind));
  return {.what = fmt::format("{}{} {}", format_size(bytes), of_kind, what),
          .detail = fmt::format("{} in {}, {}", counted(blocks, "block"), heap_name(*summary.end, heap), detail),
          .site = owner.site,
          .heap = heap,
          .bytes = bytes,
          .count = blocks};
}

Findings detect_leaks(const Summary& summary) {
  if (!summary.reaches_end()) return {};
  Findings findings;
  for (const Summary::Leftover& leak : summary.leaks) {
    findings.push_back(finding_on_owner(summary, leak.heap, leak.owner, "never freed", "still live at exit"));
  }
  return findings;
}

/// What may turn out to be a leak, in a program whose exit has not been seen.
Findings detect_growth(const Summary& summary) {
  if (summary.reaches_end()) return {};
  // From the stream's time 0, and not from `extent.begin`: the tools keep different amounts of a program's past.
  const Interval watched{Time{}, summary.end->time()};
  const std::string detail = "from all through the " + format_duration(watched.end) + " on record";
  Findings findings;
  for (const HeapFigures& figures : summary.heaps) {
    for (const Owner& owner : growing_owners(*summary.end, figures.heap.id, watched)) {
      // A program that is loading accumulates blocks too, but frees next to nothing meanwhile.
      if (std::cmp_less(figures.frees, owner.blocks)) continue;
      findings.push_back(finding_on_owner(summary, figures.heap.id, owner, "may be leaking", detail));
    }
  }
  return findings;
}

/// Copies that are made only once, as when a model is loaded, are not worth pinning memory for.
Findings detect_pageable_copies(const Summary& summary) {
  Findings findings;
  for (const PageableCopies& copies : summary.pageable_copies) {
    if (copies.repeated == 0) continue;
    findings.push_back({.what = counted(copies.repeated, "repeated pageable copy", "repeated pageable copies"),
                        .detail = fmt::format("the driver stages each for {}, so pin the host memory", copies.device),
                        .site = copies.site,
                        .count = copies.repeated});
  }
  return findings;
}

Findings detect_bouncing_buffers(const Summary& summary) {
  Findings findings;
  for (const BounceTotals& bounce : summary.bounces) {
    findings.push_back({.what = format_size(bounce.bytes) + " copied",
                        .detail = fmt::format("{} between the host and {}", counted(bounce.transfers, "copy", "copies"),
                                              bounce.device),
                        .site = bounce.site,
                        .bytes = bounce.bytes,
                        .count = bounce.transfers});
  }
  return findings;
}

Findings detect_spills(const Summary& summary) {
  if (summary.spilled_bytes == 0) return {};
  return {{.what = format_size(summary.spilled_bytes) + " spilled",
           .detail = "buffers left the device to make room",
           .bytes = summary.spilled_bytes}};
}

Findings detect_unmatched_events(const Summary& summary) {
  Findings findings;
  for (const HeapFigures& figures : summary.end->heaps()) {
    if (figures.unmatched == 0) continue;
    findings.push_back({.what = counted(figures.unmatched, "event"),
                        .detail = fmt::format("in {}, a free of no live block or an allocation on top of one",
                                              heap_name(*summary.end, figures.heap.id)),
                        .heap = figures.heap.id,
                        .count = figures.unmatched});
  }
  return findings;
}

Findings detect_missed_calls(const Summary& summary) {
  if (!summary.ledger_stopped) return {};
  return {{.what = "the ledger stopped early", .detail = "its figures end there, and leaks are unknown"}};
}

Findings detect_dropped_events(const Summary& summary) {
  const std::uint64_t dropped = summary.end->dropped();
  if (dropped == 0) return {};
  return {{.what = counted(dropped, "event"),
           .detail = "each heap's totals are still right, but some moments are lost",
           .count = dropped}};
}

Findings detect_dropped_kernels(const Summary& summary) {
  const std::uint64_t dropped = summary.kernels.dropped;
  if (dropped == 0) return {};
  return {{.what = counted(dropped, "kernel record"),
           .detail = "the times of kernels, copies and memsets fall short",
           .count = dropped}};
}

}  // namespace

std::span<const FindingKind> finding_kinds() noexcept {
  using enum FindingKind::Severity;
  using Topic = FindingKind::Topic;
  static constexpr auto kinds = std::to_array<FindingKind>({
      // What breaks the program.
      {"oom", "OOM", error, Topic::owners, detect_ooms},
      {"unusable_pointer", "locality", error, Topic::locality, detect_unusable_pointers},
      {"leak", "leak", error, Topic::owners, detect_leaks},
      // What wastes its memory or its time.
      {"growth", "growth", warning, Topic::owners, detect_growth},
      {"pageable_copies", "copies", warning, Topic::locality, detect_pageable_copies},
      {"bouncing_buffer", "bouncing", warning, Topic::locality, detect_bouncing_buffers},
      {"spills", "spills", warning, Topic::timeline, detect_spills},
      // What makes its figures less certain.
      {"unmatched_events", "unmatched", warning, Topic::timeline, detect_unmatched_events},
      {"missed_calls", "missed", warning, Topic::timeline, detect_missed_calls},
      {"dropped_events", "dropped", warning, Topic::timeline, detect_dropped_events},
      {"dropped_kernels", "dropped", warning, Topic::calls, detect_dropped_kernels},
  });
  return kinds;
}

}  // namespace tidemark::recording
