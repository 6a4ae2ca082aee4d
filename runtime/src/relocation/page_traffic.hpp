#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <string>
#include <vector>

#include "relocation/coldness.hpp"
#include "relocation/extents.hpp"
#include "relocation/relocation_context.hpp"

namespace tidemark::detail {

/// Moves a pool's live pages between the device and the host, during one WorkPause. It holds the pool's lock, and the
/// caller the relocation lock. If a call throws, the moves so far stand, and nothing is lost.
class PageTraffic {
 public:
  using Filter = std::function<bool(const PageExtent&)>;

  /// `host_room` is how much more may go to the host.
  PageTraffic(RelocationContext& context, Coldness& coldness, std::size_t host_room);

  /// How far the device is from having room for `bytes` more, counting idle pages as room. Negative if it has more.
  std::ptrdiff_t shortfall(std::size_t bytes);
  /// How much could leave the device.
  std::size_t movable() const;
  std::size_t on_host() const { return pool_.pages().holdings().on_host; }
  /// Why the host has taken less than it was asked to, if the driver has refused.
  const std::string& refusal() const { return refusal_; }
  std::chrono::nanoseconds elapsed() const { return std::chrono::steady_clock::now() - start_; }

  /// Sends at least `bytes` of the extents that pass to the host, the coldest first, or all that there is room for.
  /// Returns how much. `cause` may be null.
  std::size_t send(std::size_t bytes, const Filter& may_go, const AllocationInfo* cause);
  /// Brings back up to `bytes` of the extents that pass, the warmest first, and returns how much.
  std::size_t fetch(std::size_t bytes, const Filter& may_come);
  /// Gives the driver idle pages, until the device has room for `bytes` more.
  void trim_for(std::size_t bytes);

 private:
  std::vector<PageExtent> choose(PageUse to, std::size_t bytes, const Filter& passes);
  std::size_t move(std::vector<PageExtent> extents, PageUse to, const AllocationInfo* cause);

  RelocationContext& context_;
  Coldness& coldness_;
  std::size_t host_room_;
  std::string refusal_;
  const std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  const LockedPool pool_;
};

/// Whether an extent is on the device, and may leave it.
bool can_leave(const PageExtent& extent);
bool can_return(const PageExtent& extent);

}  // namespace tidemark::detail
