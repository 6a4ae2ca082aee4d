// Changes what lies behind addresses that blocks are using.

#include <functional>
#include <ranges>
#include <utility>

#include <fmt/format.h>

#include "tidemark/error.hpp"

#include "allocator/page_store.hpp"

namespace tidemark::detail {
namespace {

/// Takes steps, and unless it is told to keep them, undoes them as it goes, the last first.
class Transaction {
 public:
  Transaction() = default;
  Transaction(const Transaction&) = delete;
  Transaction& operator=(const Transaction&) = delete;

  ~Transaction() {
    for (const std::function<void()>& undo : std::views::reverse(undo_steps_)) {
      try {
        undo();
      } catch (const DriverShutDown&) {
        return;
      } catch (const std::exception& error) {
        diagnose(fmt::format("a move of device memory has failed, and cannot be undone: {}", error.what()));
      }
    }
  }

  void take(const std::function<void()>& step, std::function<void()> undo) {
    undo_steps_.reserve(undo_steps_.size() + 1);
    step();
    undo_steps_.push_back(std::move(undo));
  }
  void keep() { undo_steps_.clear(); }

 private:
  std::vector<std::function<void()>> undo_steps_;
};

}  // namespace

std::byte* PageStore::visible_address(Zone zone, std::size_t offset) const {
  const std::optional<std::size_t> alias = zone == Zone::large ? stitcher_.alias_of(offset) : std::nullopt;
  return alias ? address({Zone::stitched, *alias}) : address({zone, offset});
}

void PageStore::move(Zone zone, PageRun run, PageUse to, StreamHandle stream) {
  UnmappedPages fresh{supply_};
  fresh.create(to, run.size);
  {
    std::byte* scratch = nullptr;
    Transaction range;
    range.take([&] { scratch = device_.reserve_range(run.size); }, [&] { device_.release_range(scratch, run.size); });
    Transaction mapping;
    mapping.take([&] { map_pages(device_, scratch, fresh.pages()); }, [&] { device_.unmap(scratch, run.size); });
    mapping.take([&] { device_.copy(scratch, address({zone, run.offset}), run.size, stream); },
                 [&] { device_.synchronize(stream); });
    device_.synchronize(stream);
    device_.unmap(scratch, run.size);
    mapping.keep();
  }
  replace(zone, run, fresh);
  reporter_->relocated(visible_address(zone, run.offset), run.size, residency_of(to));
}

void PageStore::replace(Zone zone, PageRun run, PageUse to, std::size_t on_host) {
  UnmappedPages fresh{supply_};
  fresh.create(to, run.size - on_host);
  fresh.create(PageUse::host, on_host);
  replace(zone, run, fresh);
  const std::byte* const visible = visible_address(zone, run.offset);
  if (on_host != run.size) reporter_->relocated(visible, run.size - on_host, residency_of(to));
  if (on_host != 0) reporter_->relocated(visible + (run.size - on_host), on_host, Residency::host);
}

/// A mapping cannot be replaced in one call, so the old pages are kept until the new ones are in place.
void PageStore::replace(Zone zone, PageRun run, UnmappedPages& fresh) {
  if (zone == Zone::large) stitcher_.forget(run);
  std::vector<PoolPage> old;
  table(zone).collect(run, old);
  const bool was_mapped = old.front().use != PageUse::asleep;
  const bool is_mapped = fresh.pages().front().use != PageUse::asleep;

  std::byte* const start = address({zone, run.offset});
  std::byte* const visible = visible_address(zone, run.offset);
  const auto map = [&](std::byte* place, std::span<const PoolPage> pages) {
    return [=, this] { place == start ? map_pages(device_, start, pages) : stitcher_.map_part(run, pages); };
  };
  const auto unmap = [&](std::byte* place) {
    return [=, this] { place == start ? device_.unmap(start, run.size) : stitcher_.unmap_part(run); };
  };
  Transaction transaction;
  for (std::byte* const place : visible == start ? std::vector{start} : std::vector{start, visible}) {
    if (was_mapped) transaction.take(unmap(place), map(place, old));
    if (is_mapped) transaction.take(map(place, fresh.pages()), unmap(place));
  }
  transaction.keep();

  table(zone).remove(run);
  table(zone).add(run.offset, std::exchange(fresh.pages(), std::move(old)));
}

}  // namespace tidemark::detail
