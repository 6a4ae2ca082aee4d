#pragma once

#include <atomic>
#include <cstddef>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "tidemark/residency.hpp"

#include "relocation/extents.hpp"
#include "relocation/overflow.hpp"
#include "relocation/relocation_context.hpp"

namespace tidemark::detail {

/// Gives the driver the pages under live blocks, and later puts new ones at the same addresses.
///
/// Only whole pages can sleep, so one that a kept block touches stays. The holes in a sleeping page are made pending,
/// as is a sleeping block that is freed, so that no request is given addresses that have no memory.
///
/// Thread-safe. The calls throw as Runtime's of the same names. The caller must not hold the relocation lock.
class Sleep {
 public:
  Sleep(RelocationContext& context, Overflow& overflow) : context_{context}, overflow_{overflow} {}
  Sleep(const Sleep&) = delete;
  Sleep& operator=(const Sleep&) = delete;
  ~Sleep();

  /// Throws InvalidInput if `sleep` cannot do what these options say.
  void check(const SleepOptions& options) const;
  /// Whether the options keep the live block that has the address.
  bool keeps(const SleepOptions& options, const void* address) const;
  /// The blocks that start at `kept` stay whatever the options say.
  std::size_t sleep(const SleepOptions& options, const std::set<const void*>& kept);

  /// Whether the address is in a live block that sleeps. While none does, it takes no lock.
  bool is_asleep(const void* address) const;

  /// Gives up the copies and the addresses of blocks that have been freed in their sleep.
  void release_freed();

  /// The room on the device that `wake` needs.
  std::size_t bytes_to_wake(const std::vector<std::string>& names);
  /// What the device has no room for wakes in host pages, if overflow has room for it.
  std::size_t wake(const std::vector<std::string>& names);

 private:
  struct Sleeper {
    PageExtent extent;
    bool is_saved;
  };
  struct Room {
    std::size_t on_device;  ///< the most that may be resident
    std::size_t on_host;    ///< the most that may be added there
  };
  using Place = std::pair<Zone, std::size_t>;

  static Place place_of(const PageExtent& extent) { return {extent.zone, extent.run.offset}; }
  static std::size_t bytes_to_save(const std::vector<Sleeper>& sleepers);

  void check_names(const std::vector<std::string>& names) const;
  void drain() const;

  // These need the relocation lock.
  std::vector<Sleeper> choose_sleepers(const SleepOptions& options, const std::set<const void*>& kept);
  std::vector<PageExtent> choose_wakers(const std::vector<std::string>& names);
  std::size_t wake_extents(std::vector<PageExtent> extents);
  void park_host_pages(const SleepOptions& options, const std::set<const void*>& kept);
  void unpark(const std::vector<std::string>& names);
  void make_copies(const std::vector<Sleeper>& sleepers);
  void save_and_unmap(const std::vector<Sleeper>& sleepers, std::vector<PageExtent>& done);
  std::vector<PageExtent> map_and_restore(const std::vector<PageExtent>& extents, Room room);
  void settle();

  RelocationContext& context_;
  Overflow& overflow_;
  std::map<Place, std::byte*> copies_;  // in the pinned pool, of the extents that are saved
  std::set<Place> for_graphs_;
  bool may_have_parked_ = false;
  std::atomic<bool> may_have_sleepers_{false};
};

}  // namespace tidemark::detail
