#pragma once

#include <cstddef>
#include <vector>

#include "tidemark/device.hpp"

#include "allocator/store.hpp"

namespace tidemark::detail {

/// One address range, with physical pages mapped only where they are needed. A page with nothing live on it can move
/// under any request, so holes cannot cause an OOM and no live block ever moves.
class PageStore final : public Store {
 public:
  PageStore(Device& device, std::size_t limit, const events::HeapReporter* reporter);
  ~PageStore() override;

  std::byte* address(Location location) const override { return base_ + start_of(location.zone) + location.offset; }
  std::optional<Location> locate(const void* address) const override;
  bool may_hold(const void* address) const override { return distance(address) < range_size_; }

  std::optional<Growth> plan(Zone zone, Shape shape, LaneId lane) const override;
  std::size_t idle_bytes(const Growth& growth) const override;
  Piece& grow(const Growth& growth, std::size_t recycle) override;
  void shrink(std::size_t bytes) override;

 private:
  class LoosePages;

  /// The whole pages of one clean piece.
  struct IdleRun {
    Zone zone;
    Piece* piece;
    std::size_t offset;
    std::size_t size;
  };

  std::size_t start_of(Zone zone) const { return zone == Zone::small ? 0 : heap(Zone::small).capacity(); }
  std::size_t distance(const void* address) const {
    return reinterpret_cast<std::uintptr_t>(address) - reinterpret_cast<std::uintptr_t>(base_);
  }
  /// The handles of the pages at a location.
  std::span<PageHandle> table(Location location, std::size_t size);

  IdleRun idle_run(Zone zone, Piece& piece, const Growth* spared) const;
  std::vector<IdleRun> idle_runs(std::size_t bytes, const Growth* spared) const;
  void unmap_idle(std::size_t bytes, const Growth* spared, LoosePages& into);

  Device& device_;
  std::size_t page_;
  std::size_t range_size_;
  std::byte* base_;
  std::array<std::vector<PageHandle>, zones.size()> tables_;  // by page; entries under gaps mean nothing
};

}  // namespace tidemark::detail
