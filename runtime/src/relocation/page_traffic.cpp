#include "relocation/page_traffic.hpp"

#include <algorithm>
#include <utility>

#include "tidemark/error.hpp"
#include "tidemark/saturating.hpp"

namespace tidemark::detail {

bool can_leave(const PageExtent& extent) {
  return extent.is_on_device() && !extent.is_fixed &&
         std::ranges::any_of(extent.blocks, &PageExtent::Occupant::is_live);
}

bool can_return(const PageExtent& extent) {
  const auto sleeps = [](const PageExtent::Occupant& block) {
    return block.info.marks.asleep || block.info.marks.parked;
  };
  return extent.use == PageUse::host && !extent.is_fixed && std::ranges::none_of(extent.blocks, sleeps);
}

PageTraffic::PageTraffic(RelocationContext& context, Coldness& coldness, std::size_t host_room)
    : context_{context}, coldness_{coldness}, host_room_{host_room}, pool_{context.pool} {
  pool_.state().reclaim_all();
}

std::ptrdiff_t PageTraffic::shortfall(std::size_t bytes) {
  const std::size_t wanted = bytes + bytes_where(pool_, &PageExtent::is_on_device);
  return static_cast<std::ptrdiff_t>(wanted) - static_cast<std::ptrdiff_t>(pool_.device_room());
}

std::size_t PageTraffic::movable() const { return bytes_where(pool_, can_leave); }

std::size_t PageTraffic::send(std::size_t bytes, const Filter& may_go, const AllocationInfo* cause) {
  coldness_.learn_from_deaths(pool_);
  const auto passes = [&](const PageExtent& extent) { return can_leave(extent) && may_go(extent); };
  const std::size_t moved = move(choose(PageUse::host, bytes, passes), PageUse::host, cause);
  host_room_ -= moved;
  return moved;
}

std::size_t PageTraffic::fetch(std::size_t bytes, const Filter& may_come) {
  const auto passes = [&](const PageExtent& extent) { return can_return(extent) && may_come(extent); };
  const std::size_t moved = move(choose(PageUse::pooled, bytes, passes), PageUse::pooled, nullptr);
  host_room_ += moved;
  return moved;
}

void PageTraffic::trim_for(std::size_t bytes) {
  pool_.pages().shrink(sub_sat(pool_.pages().resident() + bytes, pool_.device_room()));
}

std::vector<PageExtent> PageTraffic::choose(PageUse to, std::size_t bytes, const Filter& passes) {
  const auto locks = pool_.state().caches().lock_all();
  std::vector<PageExtent> candidates = survey_extents(pool_);
  std::erase_if(candidates, [&](const PageExtent& extent) { return !passes(extent); });
  coldness_.sort(pool_, candidates);
  if (to != PageUse::host) std::ranges::reverse(candidates);

  std::vector<PageExtent> chosen;
  std::size_t room = to == PageUse::host ? host_room_ : bytes;
  for (PageExtent& extent : candidates) {
    if (bytes == 0) break;
    const PageTable& table = pool_.pages().pages_of(extent.zone);
    extent.run = table.top(extent.run, bytes);
    if (extent.run.size > room) extent.run = table.inside({extent.run.end() - room, room});
    if (extent.run.size == 0) continue;
    for (const PageExtent::Occupant& block : extent.blocks) block.span->info.marks.displaced = true;
    bytes = sub_sat(bytes, extent.run.size);
    room -= extent.run.size;
    chosen.push_back(std::move(extent));
  }
  return chosen;
}

std::size_t PageTraffic::move(std::vector<PageExtent> extents, PageUse to, const AllocationInfo* cause) {
  const auto began = std::chrono::steady_clock::now();
  std::size_t done = 0;
  const auto report = [&] {
    extents.resize(done);
    const auto kind = to == PageUse::host ? events::Move::Kind::overflow : events::Move::Kind::bring_back;
    note_moves(pool_, extents, kind, cause, std::chrono::steady_clock::now() - began);
  };
  try {
    PageStore& pages = pool_.pages();
    if (to != PageUse::host) trim_for(total_bytes(extents));
    for (; done < extents.size(); ++done) pages.move(extents[done].zone, extents[done].run, to, context_.stream());
  } catch (const OutOfMemory& error) {
    refusal_ = error.what();
  } catch (...) {
    report();
    throw;
  }
  report();
  return total_bytes(extents);
}

}  // namespace tidemark::detail
