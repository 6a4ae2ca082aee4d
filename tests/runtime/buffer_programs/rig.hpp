#pragma once

#include <array>
#include <cstddef>
#include <deque>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "tidemark/runtime.hpp"

#include "runtime/simulator/shadow.hpp"

namespace tidemark::test {

using Devices = std::array<std::shared_ptr<Device>, 2>;

/// A buffer beside the plain vector that it must equal.
///
/// The vector has no lock. It is used only under an open access, so the buffer's own exclusion is what guards it.
struct Subject {
  AnyBuffer buffer;
  std::vector<std::byte> expected;
};

/// What the threads of one random program share: a runtime on each of two devices, and more buffers than fit.
class Rig {
 public:
  static constexpr std::size_t slots = 12;

  /// The seed chooses the runtimes' options.
  Rig(Devices devices, unsigned seed);

  Runtime& runtime(std::size_t index) { return runtimes_[index]; }
  /// Sizes and limits are in these, so that a simulator with small pages has few bytes to move.
  std::size_t page() const { return devices_[0]->info().page_size; }

  /// Null while the slot is empty.
  std::shared_ptr<Subject> subject(std::size_t slot);
  void replace(std::size_t slot, std::shared_ptr<Subject> subject);

  /// Tells the simulator, if the buffer is on one, that the host touches these bytes of it.
  void note_host_access(const AnyBuffer& buffer, std::span<const std::byte> bytes, Access access) const;

  void validate() const;
  /// Compares every buffer with its vector and releases it, after which the pools must be empty. No actor may be left.
  void finish();
  /// The figures of both runtimes together.
  BufferStats traffic() const;

 private:
  Devices devices_;
  std::deque<Runtime> runtimes_;

  std::mutex mutex_;  ///< for the slots, not for what is in them
  std::array<std::shared_ptr<Subject>, slots> subjects_;
};

/// Fails the test, naming the first byte that differs.
void expect_same(std::span<const std::byte> actual, std::span<const std::byte> expected);

}  // namespace tidemark::test
