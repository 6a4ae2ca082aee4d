#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

namespace tidemark::inject {

/// A process on one device, as NVML lists it.
struct ListedProcess {
  std::uint32_t id = 0;
  std::optional<std::size_t> bytes;
};

/// Finds this process in NVML's lists of processes. In a container the lists may have the host's process ids, which
/// this process cannot learn. But a process with a context on a device is in that device's list, so if that list ever
/// has one entry, the entry reveals this process's id.
class OwnUsage {
 public:
  explicit OwnUsage(std::uint32_t process_id) : process_id_{process_id} {}

  /// `in_use` says that this process has a context on the device. Nothing if it cannot be told from the others.
  std::optional<std::size_t> in(std::span<const ListedProcess> processes, bool in_use);

 private:
  std::uint32_t process_id_;
  std::optional<std::uint32_t> listed_as_;
};

}  // namespace tidemark::inject
