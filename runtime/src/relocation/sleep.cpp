#include "relocation/sleep.hpp"

#include <algorithm>
#include <chrono>
#include <deque>
#include <optional>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "tidemark/error.hpp"
#include "tidemark/saturating.hpp"
#include "tidemark/units.hpp"

#include "allocator/pool_totals.hpp"
#include "ordering/fence.hpp"
#include "relocation/block_names.hpp"
#include "relocation/sleeping_holes.hpp"

namespace tidemark::detail {
namespace {

constexpr std::size_t names_shown = 12;

SleepAction action_for(const AllocationInfo& block, const SleepOptions& options) {
  if (block.marks.sleepless || has_any_name(block, options.keep)) return SleepAction::keep;
  if (has_any_name(block, options.save)) return SleepAction::save;
  if (has_any_name(block, options.discard)) return SleepAction::discard;
  // Work on the blocks that stay needs them, and the program cannot know that.
  return category_of(block) == Category::workspaces ? SleepAction::keep : options.otherwise;
}

/// The most careful of its blocks'. A graph may be one that uses only kept blocks, so its scratch memory stays with
/// them.
SleepAction action_for(const PageExtent& extent, const SleepOptions& options, const std::set<const void*>& kept) {
  const bool keeps_any = !options.keep.empty() || options.otherwise == SleepAction::keep;
  if (extent.is_for_graphs && keeps_any) return SleepAction::keep;
  SleepAction action = extent.is_for_graphs ? options.otherwise : SleepAction::discard;
  for (const PageExtent::Occupant& block : extent.blocks) {
    const SleepAction wanted =
        kept.contains(block.addresses.data()) ? SleepAction::keep : action_for(block.info, options);
    if (wanted == SleepAction::keep) return wanted;
    if (wanted == SleepAction::save) action = wanted;
  }
  return action;
}

bool has_named_block(const PageExtent& extent, const std::vector<std::string>& names) {
  return std::ranges::any_of(extent.blocks,
                             [&](const PageExtent::Occupant& block) { return has_any_name(block.info, names); });
}

/// Sleep withholds graphs' holes itself, and the recorder must not hear of an address twice.
class GraphMemoryUnreported {
 public:
  explicit GraphMemoryUnreported(Pool& pool) : pool_{pool} { pool_.report_graph_memory(false); }
  GraphMemoryUnreported(const GraphMemoryUnreported&) = delete;
  GraphMemoryUnreported& operator=(const GraphMemoryUnreported&) = delete;
  ~GraphMemoryUnreported() { pool_.report_graph_memory(true); }

 private:
  Pool& pool_;
};

}  // namespace

Sleep::~Sleep() {
  for (const auto& [place, copy] : copies_) context_.allocator.pool(MemoryKind::pinned).free_after(copy, {});
}

void Sleep::check(const SleepOptions& options) const {
  if (context_.pool.backing() != Backing::pages) {
    throw InvalidInput{
        fmt::format("sleep: only pages can be given back and keep their addresses, and the backing is segments{}",
                    LockedPool{context_.pool}.policy().debug ? ", which debug mode needs" : "")};
  }
  for (const auto* names : {&options.keep, &options.save, &options.discard}) check_names(*names);
  drain();
}

/// A name that is misspelt would have a block discarded that was to be saved, or put to sleep while it is in use.
void Sleep::check_names(const std::vector<std::string>& names) const {
  if (names.empty()) return;
  std::vector<std::string> missing = names;
  std::set<std::string> known;
  const LockedPool pool{context_.pool};
  const auto locks = pool.state().caches().lock_all();
  for_each_span(pool.state(), [&](Zone /*zone*/, const Span& span) {
    if (span.state != Span::State::live || missing.empty()) return;
    std::erase_if(missing, [&](const std::string& name) { return has_name(span.info, name); });
    for (const std::string& name : main_names(span.info)) {
      if (known.size() < names_shown) known.insert(quote(name));
    }
  });
  if (missing.empty()) return;
  throw InvalidInput{fmt::format("no live block on {} has the label, scope or category {}{}{}",
                                 context_.device.info().name, quote(missing.front()),
                                 known.empty() ? "" : "; some that exist are ", fmt::join(known, ", "))};
}

void Sleep::drain() const {
  const Timelines& timelines = context_.allocator.timelines();
  const std::optional<Fences> fences = timelines.context().fences_for(timelines.context().sync_point().epoch);
  if (!fences) throw InvalidInput{"sleep: a graph is being captured, so the device's work cannot be waited for"};
  timelines.await(*fences);
}

bool Sleep::keeps(const SleepOptions& options, const void* address) const {
  bool is_kept = true;
  LockedPool{context_.pool}.with_block(address, [&](const AllocationInfo& block, const void* /*start*/) {
    is_kept = action_for(block, options) == SleepAction::keep;
  });
  return is_kept;
}

std::size_t Sleep::sleep(const SleepOptions& options, const std::set<const void*>& kept) {
  const std::scoped_lock lock{context_.mutex};
  const auto began = std::chrono::steady_clock::now();
  context_.allocator.trim(MemoryKind::device);
  const GraphMemoryUnreported unreported{context_.pool};
  std::vector<PageExtent> done;
  may_have_sleepers_ = true;
  try {
    const std::vector<Sleeper> sleepers = choose_sleepers(options, kept);
    // Another thread may have used their holes until they were withheld.
    drain();
    make_copies(sleepers);
    save_and_unmap(sleepers, done);
  } catch (const DriverShutDown&) {
    throw;
  } catch (...) {
    map_and_restore(done, {.on_device = largest_limit, .on_host = largest_limit});
    settle();
    throw;
  }
  park_host_pages(options, kept);
  overflow_.release_spare_pages();
  overflow_.share_host_limit();
  note_moves(LockedPool{context_.pool}, done, events::Move::Kind::sleep, nullptr,
             std::chrono::steady_clock::now() - began);
  return total_bytes(done);
}

std::vector<Sleep::Sleeper> Sleep::choose_sleepers(const SleepOptions& options, const std::set<const void*>& kept) {
  std::vector<Sleeper> sleepers;
  std::size_t exported = 0;
  const auto host = context_.host_memory();
  {
    const LockedPool pool{context_.pool};
    const auto locks = pool.state().caches().lock_all();
    for (StreamCache& cache : pool.state().caches().all()) cache.size_classes.release();
    for (PageExtent& extent : survey_extents(pool)) {
      const SleepAction action = action_for(extent, options, kept);
      if (extent.use == PageUse::asleep || action == SleepAction::keep) continue;
      // Another thread has freed it since the trim. Asleep, it would only take room from the wake.
      if (extent.blocks.empty() && !extent.is_for_graphs) continue;
      if (extent.is_exported) exported += extent.run.size;
      if (extent.is_fixed) continue;
      sleepers.push_back({std::move(extent), action == SleepAction::save});
    }
    // Saving an overflowed page takes its room twice for a moment. Where it lies, it is as safe.
    if (bytes_to_save(sleepers) + host.in_use > host.limit)
      std::erase_if(sleepers, [](const Sleeper& one) { return one.is_saved && one.extent.use == PageUse::host; });
    for (const auto& [extent, is_saved] : sleepers) {
      for (const PageExtent::Occupant& block : extent.blocks) mark_asleep(block.span->info);
      if (extent.is_for_graphs) for_graphs_.insert(place_of(extent));
      withhold_holes(pool, extent.zone, extent.run);
    }
  }
  if (exported != 0) {
    diagnose(fmt::format("{} on {} stays awake, as another process or a network card may be using it",
                         format_size(exported), context_.device.info().name));
  }
  return sleepers;
}

/// Marks the blocks that are left in host pages, so that overflow does not bring them back before the wake.
void Sleep::park_host_pages(const SleepOptions& options, const std::set<const void*>& kept) {
  const LockedPool pool{context_.pool};
  if (pool.pages().holdings().on_host == 0) return;
  may_have_parked_ = true;
  const auto locks = pool.state().caches().lock_all();
  for (const PageExtent& extent : survey_extents(pool)) {
    if (extent.use != PageUse::host || action_for(extent, options, kept) == SleepAction::keep) continue;
    for (const PageExtent::Occupant& block : extent.blocks) block.span->info.marks.parked = true;
  }
}

void Sleep::unpark(const std::vector<std::string>& names) {
  if (!may_have_parked_) return;
  const LockedPool pool{context_.pool};
  const auto locks = pool.state().caches().lock_all();
  for (const PageExtent& extent : survey_extents(pool)) {
    if (!names.empty() && !has_named_block(extent, names)) continue;
    for (const PageExtent::Occupant& block : extent.blocks) block.span->info.marks.parked = false;
  }
  may_have_parked_ = !names.empty();
}

std::size_t Sleep::bytes_to_save(const std::vector<Sleeper>& sleepers) {
  std::size_t bytes = 0;
  for (const Sleeper& sleeper : sleepers) bytes += sleeper.is_saved ? sleeper.extent.run.size : 0;
  return bytes;
}

void Sleep::make_copies(const std::vector<Sleeper>& sleepers) {
  Allocator& allocator = context_.allocator;
  const AllocationOptions options{.label = events::asleep_label, .kind = MemoryKind::pinned, .where = {}};
  const std::size_t wanted = bytes_to_save(sleepers);
  const auto host = context_.host_memory();
  const auto refuse = [&] {
    throw OutOfMemory{fmt::format(
        "{} cannot sleep: the host has no room to save {}. Pinned memory and overflow take {} of a host_limit of {}. "
        "Raise that, or keep or discard more",
        context_.device.info().name, format_size(wanted), format_size(host.in_use), format_size(host.limit))};
  };
  if (wanted + host.in_use > host.limit) refuse();

  for (const auto& [extent, is_saved] : sleepers) {
    if (!is_saved) continue;
    void* const copy =
        allocator.allocate(extent.run.size, allocator.timelines().context(), options, OnShortage::return_null);
    if (copy == nullptr) refuse();
    copies_.emplace(place_of(extent), static_cast<std::byte*>(copy));
  }
}

/// The copies are all queued at once, and each extent is unmapped while the later ones are on their way.
void Sleep::save_and_unmap(const std::vector<Sleeper>& sleepers, std::vector<PageExtent>& done) {
  Device& device = context_.device;
  std::deque<Fence> saved;
  for (const auto& [extent, is_saved] : sleepers) {
    if (!is_saved) continue;
    const std::byte* const start = LockedPool{context_.pool}.pages().address({extent.zone, extent.run.offset});
    device.copy(copies_.at(place_of(extent)), start, extent.run.size, context_.stream());
    device.record(saved.emplace_back(device, SyncPoint{}).event(), context_.stream());
  }
  for (auto next = saved.begin(); const auto& [extent, is_saved] : sleepers) {
    if (is_saved) (next++)->synchronize();
    LockedPool{context_.pool}.pages().replace(extent.zone, extent.run, PageUse::asleep);
    done.push_back(extent);
  }
}

bool Sleep::is_asleep(const void* address) const {
  if (!may_have_sleepers_) return false;
  const auto block = context_.pool.look_up(address);
  return block && block->asleep;
}

void Sleep::release_freed() {
  if (!may_have_sleepers_) return;
  context_.allocator.graphs().poll_patiently(false);
  const std::scoped_lock lock{context_.mutex};
  if (context_.pool.stats().bytes.pending != 0) context_.pool.finish_frees();
  const GraphMemoryUnreported unreported{context_.pool};
  settle();
}

std::size_t Sleep::bytes_to_wake(const std::vector<std::string>& names) {
  check_names(names);
  release_freed();
  const std::scoped_lock lock{context_.mutex};
  return total_bytes(choose_wakers(names));
}

/// Graphs' memory wakes with the first, as a graph may need only those. Other pages that have no live block wake last.
std::vector<PageExtent> Sleep::choose_wakers(const std::vector<std::string>& names) {
  if (context_.pool.stats().residency.asleep == 0) return {};
  const LockedPool pool{context_.pool};
  const auto locks = pool.state().caches().lock_all();
  std::vector<PageExtent> extents = survey_extents(pool);
  std::erase_if(extents, [](const PageExtent& extent) { return extent.use != PageUse::asleep; });
  const auto is_named = [&](const PageExtent& extent) {
    return for_graphs_.contains(place_of(extent)) || has_named_block(extent, names);
  };
  const bool leaves_any = !names.empty() && std::ranges::any_of(extents, [&](const PageExtent& extent) {
    return !is_named(extent) && std::ranges::any_of(extent.blocks, &PageExtent::Occupant::is_live);
  });
  if (leaves_any) std::erase_if(extents, [&](const PageExtent& extent) { return !is_named(extent); });
  return extents;
}

std::size_t Sleep::wake(const std::vector<std::string>& names) {
  const std::scoped_lock lock{context_.mutex};
  const GraphMemoryUnreported unreported{context_.pool};
  const std::size_t bytes = wake_extents(choose_wakers(names));
  unpark(names);
  return bytes;
}

std::size_t Sleep::wake_extents(std::vector<PageExtent> extents) {
  if (extents.empty()) return 0;
  const auto began = std::chrono::steady_clock::now();
  overflow_.put_warmest_first(extents);
  // A graph's scratch memory has no block to judge it by, and every launch uses it.
  std::ranges::stable_partition(extents, [&](const PageExtent& each) { return for_graphs_.contains(place_of(each)); });
  const std::size_t host_room = overflow_.is_allowed() ? overflow_.host_room() : 0;
  const std::size_t device_room = LockedPool{context_.pool}.device_room();
  const std::vector<PageExtent> on_host = map_and_restore(extents, {.on_device = device_room, .on_host = host_room});
  settle();
  note_moves(LockedPool{context_.pool}, extents, events::Move::Kind::wake, nullptr,
             std::chrono::steady_clock::now() - began);
  overflow_.adopt(on_host);
  return total_bytes(extents);
}

/// All of them or none. An extent that was surveyed on the host goes back there. Returns the parts that are on the
/// host.
std::vector<PageExtent> Sleep::map_and_restore(const std::vector<PageExtent>& extents, Room room) {
  std::vector<PageExtent> on_host;
  std::size_t mapped = 0;
  try {
    for (std::size_t left = total_bytes(extents); const PageExtent& extent : extents) {
      std::byte* start = nullptr;
      {
        // Other threads allocate meanwhile, so the room is judged anew each time.
        const LockedPool pool{context_.pool};
        const std::size_t spare = sub_sat(room.on_device, pool.pages().resident());
        if (sub_sat(left, spare) > room.on_host) throw OutOfMemory{"the device has too little room left"};
        const std::size_t excess = sub_sat(extent.run.size, extent.use == PageUse::host ? 0 : spare);
        pool.pages().replace(extent.zone, extent.run, extent.lies_in_one_block() ? PageUse::dedicated : PageUse::pooled,
                             excess);
        if (excess != 0) on_host.emplace_back(extent).run = {extent.run.end() - excess, excess};
        room.on_host -= excess;
        left -= extent.run.size;
        start = pool.pages().address({extent.zone, extent.run.offset});
      }
      ++mapped;
      const auto copy = copies_.find(place_of(extent));
      if (copy != copies_.end()) context_.device.copy(start, copy->second, extent.run.size, context_.stream());
    }
    context_.device.synchronize(context_.stream());
  } catch (const DriverShutDown&) {
    throw;
  } catch (...) {
    if (mapped != 0) context_.device.synchronize(context_.stream());
    for (const PageExtent& extent : std::span{extents}.first(mapped)) {
      LockedPool{context_.pool}.pages().replace(extent.zone, extent.run, PageUse::asleep);
    }
    throw;
  }
  return on_host;
}

/// Brings the holes and the copies into line with the pages that are asleep now.
void Sleep::settle() {
  std::vector<std::byte*> unneeded;
  {
    const LockedPool pool{context_.pool};
    settle_sleeping_holes(pool);
    may_have_sleepers_ = pool.pages().holdings().asleep != 0;
    std::erase_if(for_graphs_,
                  [&](const Place& place) { return !pool.pages().is_asleep_at(place.first, place.second); });
    std::erase_if(copies_, [&](const auto& entry) {
      const auto& [zone, offset] = entry.first;
      const bool is_needed = pool.pages().is_asleep_at(zone, offset);
      if (!is_needed) unneeded.push_back(entry.second);
      return !is_needed;
    });
  }
  for (std::byte* const copy : unneeded) context_.allocator.pool(MemoryKind::pinned).free_after(copy, {});
}

}  // namespace tidemark::detail
