// A detector for each kind of finding, and at the end the table that names and ranks the kinds.

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <map>
#include <ranges>
#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "tidemark/recording/finding.hpp"
#include "tidemark/recording/wording.hpp"
#include "tidemark/units.hpp"

#include "analysis/reader/numbers.hpp"
#include "model/rules.hpp"

namespace tidemark::recording {
namespace {

using Findings = std::vector<Finding>;

/// A leak goes on growing, so it ranks above time that is wasted in the same proportion.
constexpr double weight_of_leaks = 10;
/// Less than this, or smaller copies on average, are not worth pinning memory for.
constexpr std::uint64_t min_pageable_bytes = 128_MiB;
constexpr std::uint64_t min_pageable_copy = 64_KiB;
/// Ranks copies whose time was not measured. It is about the speed of a pageable copy, in bytes a second.
constexpr double nominal_copy_rate = 10e9;
constexpr std::size_t overflowing_owners_named = 3;

double share_of_run(const Summary& summary, std::uint64_t bytes, std::optional<CallStats::Seconds> measured = {}) {
  const double seconds = measured ? measured->count() : static_cast<double>(bytes) / nominal_copy_rate;
  return seconds / std::max({CallStats::Seconds{summary.end->time()}.count(), seconds, 1.0});
}

double share_of_peak(const Summary& summary, std::uint64_t bytes) {
  std::uint64_t peak = std::max<std::uint64_t>(bytes, 1);
  for (const HeapFigures& figures : summary.heaps) peak = std::max(peak, figures.peak_requested);
  return static_cast<double>(bytes) / static_cast<double>(peak);
}

/// "4.00 MiB", or "4.00 MiB pinned". One line can own memory of several kinds, and findings must tell them apart.
std::string size_in(const HeapModel& model, HeapId heap, std::uint64_t bytes) {
  const MemoryKind kind = model.heaps()[index_of(heap)].heap.kind;
  return kind == MemoryKind::device ? format_size(bytes) : fmt::format("{} {}", format_size(bytes), to_string(kind));
}

/// "train.py:38", or a label where there is no line.
std::string name_of(const Site& site) {
  return !site.file.empty() ? short_place(site) : site.label.empty() ? std::string{no_label} : site.label;
}

std::string cause_in_words(const Summary& summary, const OomSite& oom) {
  const std::string live = format_size(oom.bytes.requested);
  const std::string cached = format_size(oom.bytes.cached);
  const Refused& request = oom.first.what;
  const std::string_view name = summary.end->text(summary.end->heaps()[index_of(request.heap)].heap.device);
  const auto device = std::ranges::find(summary.devices, name, &DeviceMemory::device);
  const std::uint64_t total = device != summary.devices.end() ? device->total.value_or(0) : 0;
  if (total != 0 && request.bytes > total) {
    return fmt::format("The request is larger than the whole device, which has {}. Do this work in smaller pieces.",
                       format_size(total));
  }
  switch (oom.cause) {
    case OomSite::Cause::fragmentation:
      return fmt::format(
          "Fragmentation is the cause: {} was free in the cache, but not in one piece. Try `tidemark run --allocator`.",
          cached);
    case OomSite::Cause::neighbours:
      return fmt::format("Fragmentation is not the cause: only {} was live, and others had taken the room.", live);
    case OomSite::Cause::request:
      return fmt::format(
          "Fragmentation is not the cause: the request is larger than the {} that was live. Do this work in smaller "
          "pieces.",
          live);
    default:
      return fmt::format(
          "Fragmentation is not the cause: {} was live, and only {} free in the cache. Free or shrink the largest "
          "owners.",
          live, cached);
  }
}

std::string neighbours_in_words(const HeapModel& model, const OomSite& oom) {
  std::vector<std::string> parts;
  parts.reserve(oom.neighbours.size());
  for (const auto& [heap, bytes] : oom.neighbours) {
    const std::string name = heap == HeapId{} ? "other processes and libraries" : heap_name(model, heap);
    parts.push_back(fmt::format("{} {}", name, format_size(bytes)));
  }
  return fmt::format("Also on the device: {}. Free some of that memory, or use another GPU.", fmt::join(parts, ", "));
}

std::vector<std::string> advice_on(const Summary& summary, const OomSite& oom) {
  if (oom.cause == OomSite::Cause::unknown) return {};
  std::vector<std::string> owners;
  owners.reserve(oom.owners.size());
  for (const Owner& owner : oom.owners) {
    owners.push_back(fmt::format("{} {}", name_of(owner.site), format_size(static_cast<std::uint64_t>(owner.bytes))));
  }
  std::vector advice{cause_in_words(summary, oom)};
  if (!oom.neighbours.empty()) advice.push_back(neighbours_in_words(*summary.end, oom));
  if (oom.off_device != OffDevice{})
    advice.push_back(fmt::format("Off the device then: {}.", describe(oom.off_device)));
  if (owners.empty()) return advice;
  if (oom.holder) owners.front() += fmt::format(" (held by {})", describe(*oom.holder));
  advice.push_back(fmt::format("The largest owners: {}.", fmt::join(owners, ", ")));
  return advice;
}

/// One finding for each site and heap, which describes the first OOM there.
Findings detect_ooms(const Summary& summary) {
  const HeapModel& model = *summary.end;
  Findings findings;
  for (const OomSite& oom : summary.oom_sites) {
    const auto& [time, first] = oom.first;
    findings.push_back(
        {.what = size_in(model, first.heap, first.bytes) + " refused",
         .detail = fmt::format("it did not fit in {} at {}", heap_name(model, first.heap), format_duration(time)),
         .site = oom.site,
         .heap = first.heap,
         .time = time,
         .advice = advice_on(summary, oom),
         .bytes = first.bytes,
         .count = oom.count});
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

void add_evidence(Finding& finding, const SteadyGrowth& growth) {
  finding.detail +=
      fmt::format(", added from {} to {}", format_duration(growth.when.begin), format_duration(growth.when.end));
  if (growth.parts.size() > 1)
    finding.detail += fmt::format(" here and at {}", counted(growth.parts.size() - 1, "other site"));
  if (growth.is_released)
    finding.advice = {"It was freed before the exit, so look for a local variable that keeps it."};
  if (!growth.holder) return;
  finding.held_by = describe(*growth.holder);
  finding.chain = growth.holder->chain;
}

Findings findings_on(const Summary& summary, const std::vector<Summary::Leftover>& leaks) {
  Findings findings;
  for (const Summary::Leftover& leak : leaks) {
    const auto bytes = static_cast<std::uint64_t>(leak.owner.bytes);
    const auto blocks = static_cast<std::uint64_t>(leak.owner.blocks);
    Finding& finding =
        findings.emplace_back(Finding{.what = size_in(*summary.end, leak.heap, bytes),
                                      .detail = fmt::format("{} in {}", counted(blocks, "block"), leak.heap_name),
                                      .site = leak.owner.site,
                                      .heap = leak.heap,
                                      .bytes = bytes,
                                      .count = blocks,
                                      .share = weight_of_leaks * share_of_peak(summary, bytes)});
    finding.what += leak.growth && !leak.is_never_freed ? ", " + leak.growth->rate() : " never freed";
    if (leak.growth) add_evidence(finding, *leak.growth);
    if (leak.is_never_freed) finding.detail += ", still live at exit";
  }
  return findings;
}

Findings detect_leaks(const Summary& summary) {
  return summary.reaches_end() ? findings_on(summary, summary.leaks) : Findings{};
}

/// What may turn out to be a leak, in a program whose exit has not been seen.
Findings detect_growth(const Summary& summary) { return findings_on(summary, summary.growing); }

/// A version 1 recording has the bytes only of all its copies together.
std::uint64_t all_pageable_bytes(const Summary& summary) {
  std::uint64_t bytes = 0;
  for (const CopyFigures& copies : summary.copies) {
    if (copies.kind == "pageable" && copies.direction != "host") add_to(bytes, copies.bytes);
  }
  return bytes;
}

/// Whether a site's bytes are those of the model's parameters, copied whole a few times, perhaps at another precision.
/// Saving or loading a model through one temporary looks like a loop to the driver.
bool is_the_model(const Summary& summary, std::uint64_t bytes) {
  const double models =
      static_cast<double>(bytes) / static_cast<double>(std::max<std::uint64_t>(summary.parameter_bytes, 1));
  return std::ranges::any_of(std::array{0.25, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0},
                             [&](double multiple) { return std::abs((models / multiple) - 1) < 0.005; });
}

/// Copies that are made only once, as when a model is loaded, are not worth pinning memory for.
Findings detect_pageable_copies(const Summary& summary) {
  const std::uint64_t upper_bound = all_pageable_bytes(summary);
  Findings findings;
  for (const PageableCopies& copies : summary.pageable_copies) {
    const std::uint64_t at_most = copies.bytes != 0 ? copies.bytes : upper_bound;
    if (copies.repeated == 0 || at_most < min_pageable_bytes || at_most / copies.repeated < min_pageable_copy) continue;
    if (is_the_model(summary, copies.bytes)) continue;
    const std::string count = counted(copies.repeated, "repeated pageable copy", "repeated pageable copies");
    Finding& finding =
        findings.emplace_back(Finding{.what = count,
                                      .detail = fmt::format("{}, which the driver stages for {}", count, copies.device),
                                      .site = copies.site,
                                      .advice = {"Pin the host memory, or keep the data on the device."},
                                      .count = copies.repeated,
                                      .share = share_of_run(summary, at_most)});
    if (copies.bytes == 0) continue;
    finding.what = fmt::format("{} pageable, {}", format_size(copies.bytes), format_duration(copies.duration));
    finding.bytes = copies.bytes;
    finding.seconds = copies.duration;
    finding.share = share_of_run(summary, copies.bytes, copies.duration);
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
                        .count = bounce.transfers,
                        .share = share_of_run(summary, bounce.bytes)});
  }
  return findings;
}

Findings detect_spills(const Summary& summary) {
  if (summary.spilled_bytes == 0) return {};
  return {{.what = format_size(summary.spilled_bytes) + " spilled",
           .detail = "buffers left the device to make room",
           .bytes = summary.spilled_bytes,
           .share = share_of_run(summary, summary.spilled_bytes)}};
}

std::vector<std::string> advice_on(const Overflow& overflow) {
  std::vector<std::string> advice;
  if (!overflow.causes.empty()) {
    advice.push_back(fmt::format("Requests from {} found no room.", name_of(overflow.causes.front().site)));
  }
  // A model's line has a site for each of its modules.
  std::map<std::string, std::uint64_t> by_name;
  for (const MoveTotals& owner : overflow.owners) add_to(by_name[name_of(owner.site)], owner.bytes);
  std::vector<std::pair<std::string, std::uint64_t>> lines{by_name.begin(), by_name.end()};
  std::ranges::stable_sort(lines, std::greater{}, &decltype(lines)::value_type::second);
  std::vector<std::string> owners;
  for (const auto& [name, bytes] : lines | std::views::take(overflowing_owners_named)) {
    owners.push_back(fmt::format("{} {}", name, format_size(bytes)));
  }
  if (!owners.empty()) advice.push_back(fmt::format("Moved to the host over the run: {}.", fmt::join(owners, ", ")));
  advice.push_back(fmt::format("Avoiding it takes at most {} more on the device: raise the limit, or shrink the peak.",
                               format_size(overflow.peak)));
  if (overflow.has_used_host_pages)
    advice.emplace_back("Kernels that use host pages are slower too, which is not measured.");
  return advice;
}

/// One finding for each heap. Its site is that of the requests that forced the most out, or else of the most that went.
Findings detect_overflow(const Summary& summary) {
  Findings findings;
  for (const Overflow& overflow : summary.overflows) {
    Finding& finding = findings.emplace_back(
        Finding{.what = format_size(overflow.peak) + " on the host",
                .detail = fmt::format("that much at once did not fit in {}", heap_name(*summary.end, overflow.heap)),
                .heap = overflow.heap,
                .advice = advice_on(overflow),
                .bytes = overflow.peak,
                // It was all that kept the program from an OOM, so it matters even if its moves were quick.
                .share = std::max(share_of_peak(summary, overflow.peak), share_of_run(summary, 0, overflow.stalled))});
    // A recording that began later has the pages, but not their moves.
    if (overflow.owners.empty()) continue;
    finding.site = (overflow.causes.empty() ? overflow.owners : overflow.causes).front().site;
    finding.count = overflow.moves;
    if (overflow.stalled == Time{}) continue;
    finding.what += ", " + format_duration(overflow.stalled);
    finding.detail += fmt::format(", and moves held the program up for {}", format_duration(overflow.stalled));
    finding.seconds = overflow.stalled;
  }
  if (findings.empty() && summary.moved_to_host > 0) {
    findings.push_back({.what = format_size(summary.moved_to_host) + " moved to the host",
                        .detail = "the allocator counted that, but its moves are not on record",
                        .bytes = summary.moved_to_host,
                        .share = share_of_run(summary, summary.moved_to_host)});
  }
  return findings;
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
  using Tier = FindingKind::Tier;
  static constexpr auto kinds = std::to_array<FindingKind>({
      {"oom", "OOM", error, Topic::owners, Tier::failure, detect_ooms},
      {"unusable_pointer", "locality", error, Topic::locality, Tier::failure, detect_unusable_pointers},
      {"leak", "leak", error, Topic::owners, Tier::waste, detect_leaks},
      {"growth", "growth", warning, Topic::owners, Tier::waste, detect_growth},
      {"overflow", "overflow", warning, Topic::timeline, Tier::waste, detect_overflow},
      {"pageable_copies", "copies", warning, Topic::locality, Tier::waste, detect_pageable_copies},
      {"bouncing_buffer", "bouncing", warning, Topic::locality, Tier::waste, detect_bouncing_buffers},
      {"spills", "spills", warning, Topic::timeline, Tier::waste, detect_spills},
      {"unmatched_events", "unmatched", warning, Topic::timeline, Tier::recording, detect_unmatched_events},
      {"missed_calls", "missed", warning, Topic::timeline, Tier::recording, detect_missed_calls},
      {"dropped_events", "dropped", warning, Topic::timeline, Tier::recording, detect_dropped_events},
      {"dropped_kernels", "dropped", warning, Topic::calls, Tier::recording, detect_dropped_kernels},
  });
  return kinds;
}

}  // namespace tidemark::recording
