#include "runtime/buffer_programs/rig.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include <gtest/gtest.h>

#include "runtime/simulator/simulator.hpp"

namespace tidemark::test {

Rig::Rig(Devices devices, unsigned seed) : devices_{std::move(devices)} {
  RuntimeOptions options{.limit = 5 * page(), .host_limit = (seed % 2 == 0 ? 64 : 5) * page()};
  options.cross_stream_waits = seed % 3 != 2;
  options.backing = seed % 5 == 3 ? Backing::segments : Backing::pages;
  options.debug = seed % 10 == 3;
  for (const auto& device : devices_) runtimes_.emplace_back(device, options);
}

std::shared_ptr<Subject> Rig::subject(std::size_t slot) {
  const std::scoped_lock lock{mutex_};
  return subjects_[slot];
}

void Rig::replace(std::size_t slot, std::shared_ptr<Subject> subject) {
  const std::scoped_lock lock{mutex_};
  subjects_[slot].swap(subject);  // the old one goes outside the lock
}

void Rig::note_host_access(const AnyBuffer& buffer, std::span<const std::byte> bytes, Access access) const {
  for (const auto& device : devices_) {
    auto* const simulator = dynamic_cast<Simulator*>(device.get());
    if (simulator != nullptr && simulator->info().name == buffer.info().device_name) {
      simulator->host_access(bytes.data(), bytes.size(), access);
    }
  }
}

void Rig::validate() const {
  for (const Runtime& runtime : runtimes_) runtime.validate();
}

void Rig::finish() {
  // Those already on the host go first, which makes room there for the rest.
  std::ranges::partition(subjects_, [](const auto& subject) { return subject && subject->buffer.info().host.current; });
  for (auto& slot : subjects_) {
    if (const std::shared_ptr<Subject> subject = std::move(slot)) {
      const auto contents = subject->buffer.read_bytes(host);
      note_host_access(subject->buffer, contents, Access::read);
      expect_same(contents, subject->expected);
    }
  }

  using enum MemoryKind;
  for (Runtime& runtime : runtimes_) {
    runtime.trim();
    for (const MemoryKind kind : {device, pinned, write_combined, managed, pageable}) {
      EXPECT_EQ(runtime.stats(kind).bytes.reserved, 0) << to_string(kind);
    }
  }
  validate();
}

BufferStats Rig::traffic() const {
  const BufferStats first = runtimes_[0].buffer_stats();
  const BufferStats second = runtimes_[1].buffer_stats();
  return {.uploaded_bytes = first.uploaded_bytes + second.uploaded_bytes,
          .downloaded_bytes = first.downloaded_bytes + second.downloaded_bytes,
          .peer_bytes = first.peer_bytes + second.peer_bytes,
          .spills = first.spills + second.spills,
          .spilled_bytes = first.spilled_bytes + second.spilled_bytes};
}

void expect_same(std::span<const std::byte> actual, std::span<const std::byte> expected) {
  ASSERT_EQ(actual.size(), expected.size());
  if (std::memcmp(actual.data(), expected.data(), actual.size()) == 0) return;
  const auto [found, wanted] = std::ranges::mismatch(actual, expected);
  ASSERT_NE(found, actual.end()) << "the bytes changed while they were read";
  ADD_FAILURE() << "byte " << found - actual.begin() << " of " << actual.size() << " is "
                << std::to_integer<int>(*found) << ", not " << std::to_integer<int>(*wanted);
}

}  // namespace tidemark::test
