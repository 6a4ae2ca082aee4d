#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "compute/format.hpp"

namespace tidemark::viewer {

/// Everything that one heap holds at one moment. It does not refer to the model that it came from.
struct Inventory {
  static constexpr std::uint32_t none = UINT32_MAX;

  struct Origin {
    SiteText site;
    std::string stream;  ///< "host" for none
    std::uint32_t thread = 0;
    recording::OriginId id{};
    Category category{};
    std::string module;
  };

  struct Use {
    Time time{};
    std::uint32_t origin = 0;
    bool writes = false;
  };

  struct Buffer {
    std::uint64_t id = 0;
    std::string type;
    std::string workspace;
    std::string_view current;  ///< "host", "device", "both" or "neither"
    std::vector<Use> on_host;  ///< the last read and the last write, the later first
    std::vector<Use> on_device;
  };

  struct Item {
    std::uint64_t address = 0;
    std::uint64_t bytes = 0;
    std::uint64_t padding = 0;
    Time born{};               ///< negative if it is not known
    std::uint32_t origin = 0;  ///< in `origins`
    std::uint32_t status = 0;  ///< in `statuses`
    std::uint32_t buffer = none;
    bool pending = false;
  };

  /// Names an item from one moment to the next.
  struct Key {
    std::uint64_t address = 0;
    Time born{};
    std::optional<std::uint64_t> buffer;  ///< only for one that has no block

    bool operator==(const Key&) const = default;
  };

  Time time{};
  /// First the heap's blocks, in order of address. Then, in order of id, the device's buffers that have no block of
  /// their own in it: they are elsewhere, or inside a workspace's.
  std::vector<Item> items;
  std::size_t blocks = 0;
  std::vector<Origin> origins;
  std::vector<Buffer> buffers;
  std::vector<std::string> statuses;
  std::vector<recording::Mapped> mappings;
  std::vector<recording::Relocated> relocations;  ///< in order of address

  /// How much of these addresses is overflowed, and how much asleep.
  recording::OffDevice off_device(std::uint64_t address, std::uint64_t bytes) const;
  Key key_of(std::size_t item) const;
  std::optional<std::size_t> find(const Key& key) const;
};

/// Ages are counted up to `now`.
Inventory inventory_of(const HeapModel& model, HeapId heap, Time now);

/// How long before the inventory's moment: "1.25 s", or "unavailable" for a time before anybody watched.
std::string format_age(const Inventory& inventory, Time time);

}  // namespace tidemark::viewer
