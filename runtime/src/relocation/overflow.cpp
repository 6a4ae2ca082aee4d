#include "relocation/overflow.hpp"

#include <algorithm>
#include <bit>
#include <exception>
#include <utility>

#include <fmt/format.h>

#include "tidemark/error.hpp"
#include "tidemark/saturating.hpp"
#include "tidemark/units.hpp"

#include "allocator/oom_report.hpp"
#include "relocation/page_traffic.hpp"
#include "relocation/work_pause.hpp"

namespace tidemark::detail {
namespace {

using namespace std::chrono_literals;

/// How long to wait for the device's work when a request depends on it, and when the move is only an improvement.
constexpr auto needed_patience = 10s;
constexpr auto optional_patience = 1s;

/// Each pause drains the device, so a move takes a little more than it must.
std::size_t batch_for(std::size_t limit) { return std::min(limit / 64, 256_MiB); }

/// Other threads may take the room that has been made.
constexpr int attempts_per_request = 4;

constexpr const char* too_little_can_move = "too little of the memory can move";

bool any_extent(const PageExtent& /*extent*/) { return true; }

}  // namespace

Overflow::Overflow(RelocationContext& context)
    : context_{context},
      limit_{LockedPool{context.pool}.policy().overflow},
      ticker_{"tidemark-return", 1s, [this] { return tick(); }} {
  if (is_allowed()) coldness_.emplace(context.device, context.pool.range());
}

std::size_t Overflow::host_room() const {
  const auto host = context_.host_memory();
  const std::size_t room = sub_sat(host.limit, host.in_use);
  if (!is_allowed()) return room;
  const ResidencyStats used = context_.pool.stats().residency;
  return std::min(room, sub_sat(limit_, used.overflowed + used.offloaded));
}

void Overflow::share_host_limit() {
  if (!is_allowed()) return;
  const std::scoped_lock lock{sharing_mutex_};
  const std::size_t on_host = LockedPool{context_.pool}.pages().holdings().on_host;
  context_.allocator.pool(MemoryKind::pinned).set_outside({.reserved = on_host});
}

ReturnPolicy::Reading Overflow::read() const {
  const LockedPool pool{context_.pool};
  const PoolTotals totals = count_totals(pool.state());
  return {.progress = {totals.small.total_occupied + totals.large.total_occupied, std::chrono::steady_clock::now()},
          .demand = sub_sat(totals.usage.requested + totals.usage.padding, pool.state().store().holdings().asleep),
          .limit = pool.policy().limit};
}

// NOLINTBEGIN(bugprone-unchecked-optional-access): nothing below is reached unless overflow is allowed

void* Overflow::allocate(std::size_t bytes, const StreamTimeline& stream, const AllocationOptions& options) {
  if (!is_allowed() || bytes > largest_limit) return nullptr;
  const std::scoped_lock lock{context_.mutex};
  const AllocationInfo cause = Pool::info_for(bytes, stream, options);
  const std::size_t page = context_.device.info().page_size;
  const std::size_t margin = page + batch_for(read().limit);
  for (int attempt = 0; attempt < attempts_per_request; ++attempt) {
    const bool has_made_room =
        send_coldest(round_up(bytes, std::max(page, options.granularity)), margin, PartialRoom::useful, &cause);
    if (void* block = context_.allocator.allocate(bytes, stream, options, OnShortage::return_null)) return block;
    if (!has_made_room) break;
  }

  const std::size_t room = host_room();
  void* const block = room != 0 ? context_.pool.allocate_on_host(bytes, stream, options, room) : nullptr;
  if (block != nullptr) note_overflow({});
  return block;
}

void Overflow::make_room(std::size_t bytes, PartialRoom partial) {
  if (!is_allowed()) return;
  const std::scoped_lock lock{context_.mutex};
  // What other threads free during the pause is not idle yet, and cannot move either.
  for (int attempt = 0; attempt < attempts_per_request; ++attempt) {
    if (send_coldest(bytes, 0, partial, nullptr) || obstacle_ != too_little_can_move) return;
  }
}

void Overflow::put_warmest_first(std::vector<PageExtent>& extents) const {
  if (!is_allowed()) return;
  coldness_->sort(LockedPool{context_.pool}, extents);
  std::ranges::reverse(extents);
}

void Overflow::adopt(std::span<const PageExtent> extents) {
  if (extents.empty()) return;
  note_moves(LockedPool{context_.pool}, extents, events::Move::Kind::overflow, nullptr, {});
  note_overflow({});
}

/// Returns whether the device now has room for `bytes`. It tries to make `margin` more.
bool Overflow::send_coldest(std::size_t bytes, std::size_t margin, PartialRoom partial, const AllocationInfo* cause) {
  obstacle_.clear();
  const std::size_t room = host_room();
  if (room == 0) return false;
  std::size_t needed = 0;
  std::size_t sent = 0;
  std::chrono::nanoseconds cost{};
  try {
    const WorkPause pause{context_.allocator.timelines(), needed_patience, unfinished_};
    if (!pause) {
      obstacle_ = fmt::format("live memory cannot move, as {}", pause.obstacle());
      return false;
    }
    PageTraffic traffic{context_, *coldness_, room};
    const std::ptrdiff_t shortfall = traffic.shortfall(bytes);
    needed = positive_part(shortfall);
    if (needed > room) return false;
    if (partial == PartialRoom::useless && needed > traffic.movable()) {
      obstacle_ = too_little_can_move;
      return false;
    }
    sent = traffic.send(positive_part(shortfall + static_cast<std::ptrdiff_t>(margin)), any_extent, cause);
    if (sent < needed) obstacle_ = traffic.refusal();
    // A request reuses the idle pages. Otherwise they go now, before another thread takes them.
    if (cause == nullptr) traffic.trim_for(bytes);
    cost = traffic.elapsed();
  } catch (const DriverShutDown&) {
    throw;
  } catch (...) {
    if (context_.pool.stats().residency.overflowed != 0) note_overflow({});  // the moves so far stand
    throw;
  }
  if (sent != 0) note_overflow(cost);
  return sent >= needed;
}

std::size_t Overflow::overflow_idle(std::size_t bytes) {
  if (!is_allowed()) return 0;
  const std::scoped_lock lock{context_.mutex};
  const std::optional<std::uint64_t> since = std::exchange(last_idle_search_, coldness_->now());
  const std::size_t room = host_room();
  if (!since || bytes == 0 || room == 0) return 0;
  const auto is_idle = [&](const PageExtent& extent) { return coldness_->is_idle_since(extent, *since); };
  // A few pages would not pay for a pause.
  const auto could_go = [&](const PageExtent& extent) { return can_leave(extent) && is_idle(extent); };
  const std::size_t least = std::min(bytes, batch_for(read().limit));
  if (bytes_where(LockedPool{context_.pool}, could_go) < least) return 0;

  std::size_t sent = 0;
  std::chrono::nanoseconds cost{};
  if (const WorkPause pause{context_.allocator.timelines(), optional_patience, unfinished_}) {
    PageTraffic traffic{context_, *coldness_, room};
    context_.allocator.set_free_listener(this);
    sent = traffic.send(bytes, is_idle, nullptr);
    cost = traffic.elapsed();
  }
  if (sent == 0) return 0;
  note_overflow(cost);
  returns_.expect_loop();
  return sent;
}

void Overflow::note_overflow(std::chrono::nanoseconds cost) {
  const ReturnPolicy::Reading now = read();
  returns_.note_overflow(now, cost);
  swaps_.set(1);
  swaps_.restart(now.progress);
  last_swap_ = coldness_->now();
  context_.allocator.set_free_listener(this);
  announce();
  share_host_limit();
  try {
    context_.allocator.pool(MemoryKind::pinned).trim_for(0);
  } catch (const SystemError& error) {
    diagnose(fmt::format("the pinned pool keeps its cache, beyond host_limit: {}", error.what()));
  }
  try {
    ticker_.start();
  } catch (const SystemError& error) {
    diagnose(fmt::format("memory that has overflowed comes back only during frees: {}", error.what()));
  }
}

void Overflow::announce() {
  if (has_announced_.exchange(true)) return;
  diagnose(fmt::format("{} is full, so its coldest memory goes to the host, up to {}. The program may run more slowly",
                       context_.device.info().name, format_size(limit_)));
}

void Overflow::after_free() noexcept {
  has_seen_free_.store(true, std::memory_order_relaxed);
  review();
}

bool Overflow::tick() noexcept {
  if (!has_seen_free_.exchange(false)) review();
  const bool has_overflowed = context_.pool.stats().residency.overflowed != 0;
  share_host_limit();
  return has_overflowed && !has_shut_down_;
}

// NOLINTNEXTLINE(bugprone-exception-escape): only if there is no host memory for a message
void Overflow::review() noexcept {
  const std::unique_lock lock{context_.mutex, std::try_to_lock};
  if (!lock) return;
  const auto began = std::chrono::steady_clock::now();
  try {
    const ReturnPolicy::Reading now = read();
    if (const std::optional<std::size_t> peak = returns_.observe(now)) return_below(now, *peak);
    if (swaps_.is_over(now.progress, now.limit)) {
      swaps_.lengthen();
      swaps_.restart(now.progress);
      swap_with_idle();
    }
  } catch (const DriverShutDown&) {
    has_shut_down_ = true;
    context_.allocator.set_free_listener(nullptr);
  } catch (const std::exception& error) {
    returns_.note_failure(std::chrono::steady_clock::now() - began);
    diagnose(fmt::format("memory that has overflowed stays on the host for now: {}", error.what()));
  }
}

void Overflow::bring_back() {
  if (!is_allowed()) return;
  const std::scoped_lock lock{context_.mutex};
  returns_.reset();
  const ReturnPolicy::Reading now = read();
  return_below(now, now.demand);
}

/// Brings back as much as leaves room for the demand to rise to `peak`. A part comes back only if it is worth a pause,
/// and then leaves a margin.
void Overflow::return_below(const ReturnPolicy::Reading& now, std::size_t peak) {
  const Holdings holdings = LockedPool{context_.pool}.state().store().holdings();
  if (holdings.on_host == 0) return context_.allocator.set_free_listener(nullptr);
  const std::size_t margin = 2 * batch_for(now.limit);
  const auto is_worthwhile = [&](std::size_t limit) {
    return peak <= limit || peak + 2 * margin <= limit + holdings.on_host;
  };
  if (!is_worthwhile(now.limit) || !is_worthwhile(LockedPool{context_.pool}.device_room())) return;

  const auto began = std::chrono::steady_clock::now();
  bool has_gained = false;
  if (const WorkPause pause{context_.allocator.timelines(), optional_patience, unfinished_}) {
    PageTraffic traffic{context_, *coldness_, 0};
    const std::size_t room = positive_part(-traffic.shortfall(sub_sat(peak, now.demand)));
    const std::size_t on_host = traffic.on_host();
    const bool has_fetched = traffic.fetch(room >= on_host ? room : sub_sat(room, margin), any_extent) != 0;
    if (has_fetched) returns_.note_return(now);
    has_gained = traffic.on_host() < holdings.on_host;
  }
  if (!has_gained) returns_.note_failure(std::chrono::steady_clock::now() - began);
}

/// The choice of what goes to the host is a guess, and programs change phase.
void Overflow::swap_with_idle() {
  const std::uint64_t since = std::exchange(last_swap_, coldness_->now());
  const auto is_idle = [&](const PageExtent& extent) {
    return can_leave(extent) && coldness_->is_idle_since(extent, since);
  };
  const auto is_used = [&](const PageExtent& extent) {
    return can_return(extent) && !coldness_->is_idle_since(extent, since);
  };
  std::size_t left = bytes_where(LockedPool{context_.pool}, is_used);
  if (left != 0) left = std::min(left, bytes_where(LockedPool{context_.pool}, is_idle));
  const std::size_t room = host_room();
  if (left == 0 || room == 0) return;

  if (const WorkPause pause{context_.allocator.timelines(), optional_patience, unfinished_}) {
    PageTraffic traffic{context_, *coldness_, room};
    // Each round takes what the host has room for.
    for (std::size_t fetched = 1; left != 0 && fetched != 0; left = sub_sat(left, fetched)) {
      const std::size_t sent = traffic.send(left, is_idle, nullptr);
      fetched = traffic.fetch(std::min(sent, positive_part(-traffic.shortfall(0))), is_used);
    }
    swaps_.set_cost(traffic.elapsed());
    last_swap_ = coldness_->now();  // the copies were uses too
  }
  share_host_limit();
}

void Overflow::advise_all(std::string_view name, Advice advice) {
  if (!is_allowed()) return;
  const std::scoped_lock lock{context_.mutex};
  coldness_->advise_all(name, advice);
  swaps_.set(0);
}

// NOLINTEND(bugprone-unchecked-optional-access)

void Overflow::reconsider() {
  const std::scoped_lock lock{context_.mutex};
  swaps_.set(0);
}

void Overflow::release_spare_pages() {
  if (is_allowed()) LockedPool{context_.pool}.pages().supply().release_spare_host_pages();
}

bool Overflow::begin_offload(const void* block, std::size_t bytes) {
  if (!is_allowed()) return false;
  {
    const std::scoped_lock lock{context_.mutex};
    const LockedPool pool{context_.pool};
    // The copy's pinned memory is within host_limit already.
    if (pool.offloaded() + pool.pages().holdings().on_host + bytes > limit_) return false;
    const auto report = [&](const AllocationInfo& info, const void* /*start*/) {
      pool.note_move(events::Move::Kind::offload, info, nullptr, bytes, {});
    };
    if (!pool.with_block(block, report)) return false;
    pool.set_offloaded(pool.offloaded() + bytes);
  }
  announce();
  return true;
}

void Overflow::end_offload(const void* block, std::size_t bytes) noexcept {
  const LockedPool pool{context_.pool};
  pool.set_offloaded(pool.offloaded() - bytes);
  pool.with_block(block, [&](const AllocationInfo& info, const void* /*start*/) {
    pool.note_move(events::Move::Kind::prefetch, info, nullptr, bytes, {});
  });
}

std::string Overflow::explain(std::size_t bytes) {
  const auto row = [](std::string_view text) { return report_row("overflow", text); };
  const std::scoped_lock lock{context_.mutex};
  const PoolStats stats = context_.pool.stats();
  if (!is_allowed()) {
    if (context_.pool.backing() != Backing::pages || bytes > largest_limit) return {};
    const std::size_t wanted = sub_sat(stats.resident(), stats.bytes.cached) + bytes;
    std::size_t room = 0;
    try {
      room = LockedPool{context_.pool}.device_room();
    } catch (const Error&) {
      return {};
    }
    const std::size_t lacking = std::max(sub_sat(wanted, room), std::min(bytes, stats.bytes.cached + 1));
    if (lacking > host_room()) return {};
    const std::size_t enough = std::bit_ceil(std::max({lacking, context_.device.info().page_size, 1_MiB}));
    return row(fmt::format("off; TIDEMARK_OVERFLOW={}{} would send the coldest memory to the host instead",
                           enough / (enough < 1_GiB ? 1_MiB : 1_GiB), enough < 1_GiB ? "MiB" : "GiB"));
  }
  const std::size_t used = stats.residency.overflowed + stats.residency.offloaded;
  std::string why = obstacle_;
  if (why.empty())
    why = host_room() < sub_sat(limit_, used) ? "host_limit has no room for enough"
                                              : "more is needed: raise TIDEMARK_OVERFLOW";
  return row(fmt::format("{} of {} is in use, and {}", format_size(used), format_size(limit_), why));
}

}  // namespace tidemark::detail
