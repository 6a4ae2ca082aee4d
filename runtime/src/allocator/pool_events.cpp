// What a pool tells recordings and viewers, beyond the single calls.

#include <utility>

#include "allocator/page_store.hpp"
#include "allocator/pool.hpp"
#include "allocator/pool_totals.hpp"

namespace tidemark::detail {
namespace {

void add_special_pages(const PageStore& store, events::HeapSnapshot& snapshot) {
  for (const Zone zone : store.zones()) {
    const PageTable& table = store.pages_of(zone);
    for (const PageRun page : table.special_inside({0, store.heap(zone).capacity()})) {
      const events::Mapping mapping{store.visible_address(zone, page.offset), page.size};
      if (table.use_at(page.offset) == PageUse::host) snapshot.on_host.push_back(mapping);
      if (table.use_at(page.offset) == PageUse::asleep) snapshot.asleep.push_back(mapping);
    }
  }
}

}  // namespace

events::Origin Pool::origin_of(const AllocationInfo& info) const {
  const StreamTimeline& timeline = state_.timelines()[info.stream.timeline];
  // Buffers allocate their host memory on the context's timeline to get clean memory, so that names no stream.
  const bool for_host = timeline.kind() == StreamTimeline::Kind::context && policy_.kind != MemoryKind::device;
  return {info.label, for_host ? Label{} : timeline.name_at(info.stream.epoch), info.where, info.scope,
          info.provenance};
}

events::Block Pool::block_of(const void* address, const Span& span) const {
  return {address, span.info.requested, span.size - span.info.requested, origin_of(span.info)};
}

[[gnu::noinline]] void Pool::report_allocation(const void* address, const Span& span) const noexcept {
  reporter_.allocated(block_of(address, span));
}

void Pool::report_refusal(std::size_t bytes, const StreamTimeline& stream, const AllocationOptions& options,
                          std::string_view explanation) const noexcept {
  reporter_.refused(bytes, origin_of(info_for(bytes, stream, options)), explanation);
}

void Pool::note_move(events::Move::Kind kind, const AllocationInfo& owner, const AllocationInfo* cause,
                     std::size_t bytes, std::chrono::nanoseconds stalled) {
  using enum events::Move::Kind;
  if (kind == overflow || kind == offload) moves_.moved_to_host += bytes;
  if (kind == bring_back || kind == prefetch) moves_.moved_to_device += bytes;
  if (kind != sleep && kind != wake) moves_.stalled += stalled;
  if (!events::wanted()) return;
  events::Move move{.kind = kind, .owner = origin_of(owner), .bytes = bytes, .stalled = stalled};
  if (cause != nullptr) move.cause = origin_of(*cause);
  reporter_.moved(move);
}

void Pool::report_graph_memory(bool held) noexcept {
  if (!events::wanted()) return;
  const Lock lock{lock_};
  const auto locks = state_.caches().lock_all();
  for (const events::Mapping& memory : std::exchange(withheld_, {})) reporter_.settled(memory.address);
  if (held) find_withheld();
  for (const events::Mapping& memory : withheld_) reporter_.withheld(memory.address, memory.bytes);
}

void Pool::find_withheld() {
  withheld_.clear();
  // A capture reuses its graph's memory without an event for the recorder, so meanwhile that memory counts as cached.
  if (state_.timelines().capturing()) return;
  for (const Stretch& stretch : find_held_by_graphs(state_)) {
    withheld_.push_back({state_.store().address(stretch.location), stretch.size});
  }
}

events::HeapSnapshot Pool::snapshot() {
  const Lock lock{lock_};
  const auto locks = state_.caches().lock_all();
  events::HeapSnapshot snapshot{events::Moment::now()};
  const PoolStats totals = stats_of(count_totals_locked(state_));
  snapshot.allocations = totals.allocations;
  snapshot.frees = totals.frees;
  snapshot.peak_requested = totals.peak_requested;
  snapshot.peak_reserved = totals.peak_reserved;
  snapshot.offloaded = moves_.offloaded;

  const BackingStore& store = state_.store();
  for (const Zone zone : all_zones(store)) {
    store.heap(zone).for_each_present([&](std::size_t offset, std::size_t size) {
      snapshot.mappings.push_back({store.address({zone, offset}), size});
    });
  }
  if (const PageStore* pages = state_.store().as_page_store()) add_special_pages(*pages, snapshot);
  for_each_span(state_, [&](Zone zone, const Span& span) {
    if (span.state != Span::State::live && span.state != Span::State::pending) return;
    (span.state == Span::State::live ? snapshot.live : snapshot.pending)
        .push_back(block_of(store.address({zone, span.offset}), span));
  });
  find_withheld();
  for (const auto& [address, bytes] : withheld_) snapshot.pending.push_back({address, bytes, 0, {{}, {}, {}, {}}});
  return snapshot;
}

}  // namespace tidemark::detail
