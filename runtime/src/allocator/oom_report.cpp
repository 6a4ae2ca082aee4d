#include "allocator/oom_report.hpp"

#include <algorithm>
#include <iterator>
#include <optional>
#include <vector>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "tidemark/error.hpp"
#include "tidemark/events/provenance.hpp"
#include "tidemark/saturating.hpp"
#include "tidemark/units.hpp"

#include "allocator/pool_totals.hpp"

namespace tidemark::detail {
namespace {

constexpr std::size_t owners_shown = 5;

std::string cause(const PoolState& state, const Policy& policy, const Ledger& usage, std::size_t bytes,
                  Shortage shortage) {
  const bool whole_device = policy.kind == MemoryKind::device &&
                            policy.limit + policy.reserved_outside == state.timelines().device().info().capacity;
  const char* bound = whole_device ? "device" : "limit";
  // What has been freed in its sleep is pending, but takes no room on the device.
  const std::size_t freed_asleep = state.sleeping_bytes();
  const std::size_t occupied = usage.requested + usage.padding + freed_asleep;
  const std::size_t live = sub_sat(occupied, usage.reserved - state.store().resident());

  if (bytes > policy.limit + policy.reserved_outside) return fmt::format("the request is larger than the {}", bound);
  if (live + bytes > policy.limit) {
    return fmt::format("live blocks leave too little of the {}; it is short by {}", bound,
                       format_size(live + bytes - policy.limit));
  }
  if (shortage == Shortage::addresses) return "the process has no more addresses to reserve; raise `ulimit -v`";
  if (usage.cached >= bytes && !state.timelines().can_record_context()) {
    return "work from before the graph capture may still use the cached memory, and cannot be waited for; trim first";
  }
  if (shortage == Shortage::device_memory) return "the driver has no more to give, though the limit is not reached";
  if (live + sub_sat(usage.pending, freed_asleep) + bytes > policy.limit) {
    return "the room that is left is pending, held by CUDA graphs or captures";
  }
  return fmt::format("fragmentation: the cached memory shares its {} with blocks that cannot move",
                     policy.backing == Backing::pages ? "pages" : "segments");
}

std::string place_of(std::string_view file, std::uint32_t line) { return fmt::format("{}:{}", printable(file), line); }

std::string name_of(const Owner& owner) {
  std::vector<std::string> parts;
  if (!owner.label.empty()) parts.push_back(quote(owner.label));
  if (owner.scope != ScopePath{}) parts.push_back("under " + quote(to_string(owner.scope)));
  if (owner.line != 0) parts.push_back((parts.empty() ? "" : "at ") + place_of(owner.file, owner.line));
  return parts.empty() ? "no label" : fmt::to_string(fmt::join(parts, " "));
}

std::optional<std::size_t> free_on_device(Device& device) {
  try {
    return device.free_bytes();
  } catch (const Error&) {
    return std::nullopt;
  }
}

void add_accounts(std::string& text, const PoolState& state, const Ledger& usage) {
  text += report_row("reserved", format_size(usage.reserved));
  if (const std::size_t asleep = state.store().holdings().asleep; asleep != 0)
    text += report_row("asleep", format_size(asleep));
  text += report_row("live",
                     fmt::format("{}, and {} of padding", format_size(usage.requested), format_size(usage.padding)));
  text += report_row("pending", format_size(usage.pending));
  text += report_row("cached", format_size(usage.cached));
}

void add_owners(std::string& text, const PoolState& state) {
  const std::vector<Owner> owners = find_owners(state);
  for (std::size_t rank = 0; rank < std::min(owners.size(), owners_shown); ++rank) {
    const Owner& owner = owners[rank];
    text += report_row(rank == 0 ? "top owners" : "",
                       fmt::format("{} in {} block{}: {}", format_size(owner.bytes), format_count(owner.blocks),
                                   owner.blocks == 1 ? "" : "s", name_of(owner)));
  }
}

}  // namespace

std::string report_row(std::string_view name, std::string_view value) {
  return fmt::format("\n  {:<13}{}", name, value);
}

std::string explain_usage(const PoolState& state) {
  std::string text;
  add_accounts(text, state, count_totals(state).usage);
  add_owners(text, state);
  return text;
}

std::string explain_oom(const PoolState& state, const Policy& policy, const AllocationInfo& request,
                        Shortage shortage) {
  Device& device = state.timelines().device();
  const PoolTotals totals = count_totals(state);
  const Ledger& usage = totals.usage;

  std::string text = fmt::format("out of memory on {}: cannot allocate {} of {} memory", device.info().name,
                                 format_size(request.requested), to_string(policy.kind));
  auto out = std::back_inserter(text);
  if (!request.label.text().empty()) fmt::format_to(out, " for {}", quote(request.label.text()));
  if (request.scope != ScopePath{}) fmt::format_to(out, " under {}", quote(to_string(request.scope)));
  const auto row = [&](std::string_view name, std::string_view value) { text += report_row(name, value); };

  const events::FrameInfo& site = events::site_frame(events::attribution_of(request.provenance).frames);
  if (site.line != 0) row("asked at", place_of(site.file, site.line));
  row("cause", cause(state, policy, usage, request.requested, shortage));
  row("limit", format_size(policy.limit + policy.reserved_outside));
  if (policy.reserved_outside != 0 && policy.kind == MemoryKind::pinned) {
    row("overflow", format_size(policy.reserved_outside) + " of the device's memory lies in host pages");
  } else if (policy.reserved_outside != 0) {
    row("pools",
        format_size(policy.reserved_outside) + " in the framework's private pools, such as those of CUDA graphs");
  }
  add_accounts(text, state, usage);
  row("largest hole", format_size(totals.largest_hole));
  if (policy.kind == MemoryKind::device) {
    const std::optional<std::size_t> free = free_on_device(device);
    const std::size_t total = device.info().capacity;
    row("others",
        free ? fmt::format("{} held by other processes and libraries; {} of {} free",
                           format_size(sub_sat(total, *free + state.store().resident() + policy.reserved_outside)),
                           format_size(*free), format_size(total))
             : "unavailable");
  }
  add_owners(text, state);
  return text;
}

}  // namespace tidemark::detail
