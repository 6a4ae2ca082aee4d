#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>

#include "tidemark/api.hpp"
#include "tidemark/events.hpp"

namespace tidemark::events {

class Source;

/// An array that is mirrored between the host and a device.
struct Buffer {
  struct Side {
    const void* address = nullptr;
    bool current = false;

    bool operator==(const Side&) const = default;
  };

  std::uint64_t id = 0;  ///< unique in the process
  Origin origin;
  Label type;
  std::size_t bytes = 0;
  Label status;
  Label workspace;
  Side on_host;
  Side on_device;
};

struct BufferUse {
  std::uint64_t id = 0;
  Origin origin;
  bool writes = false;
  bool earlier = false;  ///< whether it comes from a snapshot, and so happened at an unknown earlier time
};

// The next two carry running totals, so that one report makes up for any that were not recorded. Totals are keyed by
// their line, or if they have none, by their label, scope and provenance.

/// The checks of pointers at `origin.where` that have had one verdict.
struct CheckTotal {
  Origin origin;
  Label verdict;
  bool usable = false;
  std::uint64_t count = 0;
  // Of pageable copies.
  std::uint64_t bytes = 0;
  std::chrono::nanoseconds duration{};
};

/// The copies with which `origin.where` has pulled the buffers of one label back from the other side.
struct BounceTotal {
  Origin origin;
  std::uint64_t transfers = 0;
  std::uint64_t bytes = 0;
};

/// Puts one device's buffers and locality checks in recordings and the live view, for as long as this lives.
class TIDEMARK_API BufferReporter {
 public:
  using IsMissing = std::function<bool(std::uint64_t id)>;

  /// The `snapshot` callback must report every total, and each buffer for which IsMissing is true. It skips buffers
  /// that it would have to wait for, or that would fill the queues, and then returns false to be run again. It is run
  /// in the same way as a HeapReporter's.
  BufferReporter(Label device, std::function<bool(const IsMissing&)> snapshot);
  BufferReporter(const BufferReporter&) = delete;
  BufferReporter& operator=(const BufferReporter&) = delete;
  ~BufferReporter();

  Label device() const noexcept { return device_; }

  /// Report these three under the buffer's lock.
  void changed(const Buffer& buffer) const noexcept;
  static void accessed(const BufferUse& use) noexcept;
  static void released(std::uint64_t id) noexcept;

  void checked(const CheckTotal& total) const noexcept;
  void bounced(const BounceTotal& total) const noexcept;

 private:
  Label device_;
  std::uint32_t id_;
  std::unique_ptr<Source> source_;  // last, as a snapshot may begin at once
};

}  // namespace tidemark::events
