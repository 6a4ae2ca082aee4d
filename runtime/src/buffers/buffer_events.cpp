// What a buffer tells recordings and viewers.

#include "buffers/buffer_state.hpp"
#include "buffers/core.hpp"

namespace tidemark::detail {

void BufferState::add_to_registry() {
  core_->residency.registry().add(registry_entry_);
  if (events::wanted()) [[unlikely]] {
    report_state();
  }
}

void BufferState::remove_from_registry() noexcept {
  core_->residency.registry().remove(registry_entry_);
  if (events::wanted()) [[unlikely]] {
    events::BufferReporter::released(id_);
  }
}

BufferState::ReportedState BufferState::state_to_report() {
  const auto side_of = [&](Side asked) {
    const Side side = only_side_.value_or(asked);
    return events::Buffer::Side{mirror(side).data, coherence_.current(side)};
  };
  return {core_.get(), status_, side_of(Side::host), side_of(Side::device)};
}

[[gnu::noinline]] void BufferState::report_change() {
  if (state_to_report() != reported_) report_state();
}

[[gnu::noinline]] void BufferState::report_state() {
  reported_ = state_to_report();
  core_->reporter.changed({.id = id_,
                           .origin = {.label = label_, .where = where_, .scope = scope_, .provenance = provenance_},
                           .type = to_string(type_),
                           .bytes = bytes_,
                           .status = to_string(status_),
                           .workspace = workspace_.value_or(Label{}),
                           .on_host = reported_.on_host,
                           .on_device = reported_.on_device});
}

[[gnu::noinline]] void BufferState::report_use(const Use& use, bool earlier) const {
  events::BufferReporter::accessed({.id = id_,
                                    .origin = {label_, use.stream, use.where, use.scope, use.provenance},
                                    .writes = use.writes,
                                    .earlier = earlier});
}

bool BufferState::try_report() {
  // Never wait for the lock: its holder may be waiting for the device, or for the recorder itself.
  const Lock held{mutex_, std::try_to_lock};
  if (!held.owns_lock()) return false;
  report_state();
  for (const Use& use : last_uses_) {
    if (use.happened) report_use(use, true);
  }
  return true;
}

void BufferState::report_activity(const events::Stopwatch& stopwatch, const Core& core, events::Activity::Kind kind,
                                  std::string_view reason, std::source_location access_site) const {
  if (!stopwatch.is_running()) return;
  const std::source_location where = access_site.line() != 0 ? access_site : where_;
  stopwatch.report({kind,
                    reason,
                    core.reporter.device(),
                    {.label = label_, .where = where, .provenance = current_provenance()},
                    bytes_});
}

}  // namespace tidemark::detail
