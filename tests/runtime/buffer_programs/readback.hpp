#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "tidemark/device.hpp"
#include "tidemark/error.hpp"
#include "tidemark/units.hpp"

#include "runtime/buffer_programs/rig.hpp"

namespace tidemark::test {

/// Makes one of the program's own driver calls. A simulator's planned failure is meant for the runtime, and comes once.
template <class Call>
void insist(Call call) {
  try {
    call();
  } catch (const Error&) {
    call();
  }
}

/// Checks what streams see. It compares much later, because waiting at once would put in order what the runtime had
/// not.
class Readback {
 public:
  static constexpr std::size_t capacity = 256_KiB;

  explicit Readback(Device& device) : device_{device} {}
  Readback(const Readback&) = delete;
  Readback& operator=(const Readback&) = delete;
  ~Readback() {
    device_.free(MemoryKind::pinned, seen_);
    device_.destroy_event(copied_);
  }

  /// At this point in `stream`, the memory must hold `expected`, which is no larger than the capacity.
  void expect(const std::byte* memory, std::span<const std::byte> expected, StreamHandle stream) {
    if (expected_.size() + expected.size() > capacity) compare();
    insist([&] { device_.copy(seen_ + expected_.size(), memory, expected.size(), stream); });
    expected_.insert(expected_.end(), expected.begin(), expected.end());
  }

  void compare() {
    if (expected_.empty()) return;
    insist([&] {
      device_.record_all(copied_);
      device_.synchronize(copied_);
    });
    expect_same({seen_, expected_.size()}, expected_);
    expected_.clear();
  }

 private:
  Device& device_;
  EventHandle copied_ = device_.create_event();
  std::byte* seen_ = device_.allocate(MemoryKind::pinned, capacity);
  std::vector<std::byte> expected_;
};

}  // namespace tidemark::test
