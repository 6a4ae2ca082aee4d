#include "profiler/events/reader.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <optional>
#include <stdexcept>
#include <thread>

#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

namespace tidemark::test {
namespace {

int open_stream(const std::filesystem::path& path) {
  if (!std::filesystem::is_socket(path)) return open(path.c_str(), O_RDONLY | O_CLOEXEC);
  const int connection = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  sockaddr_un address{.sun_family = AF_UNIX};
  std::ranges::copy(path.native(), address.sun_path);
  EXPECT_EQ(connect(connection, reinterpret_cast<const sockaddr*>(&address), sizeof address), 0);
  return connection;
}

}  // namespace

Reader::Reader(const std::filesystem::path& path) : descriptor_{open_stream(path)} { EXPECT_GE(descriptor_, 0); }

Reader::~Reader() { close(descriptor_); }

void Reader::take(const recording::Chunk& chunk) {
  if (chunk.kind == recording::ChunkKind::checkpoint_start) {
    starting_ = starts_ == 0 || starting_ || chunk.sequence != next_sequence_;
    if (starting_) {
      model_ = std::make_unique<recording::HeapModel>();
      next_sequence_ = chunk.sequence;
      ++starts_;
    }
  }
  if (chunk.kind == recording::ChunkKind::events) {
    EXPECT_EQ(chunk.sequence, next_sequence_++);
  } else if (!starting_) {
    return;
  }
  starting_ = starting_ && !chunk.closes;
  recording::decode(chunk, [&](const recording::Event& event) {
    model_->apply(event);
    if (const auto* activity = std::get_if<recording::Activity>(&event.body)) activities_.push_back(*activity);
  });
}

const recording::HeapModel& Reader::read() {
  std::array<char, 65'536> bytes;
  for (ssize_t count = 0; (count = ::read(descriptor_, bytes.data(), bytes.size())) > 0;) {
    chunks_.feed({bytes.data(), static_cast<std::size_t>(count)});
    while (const std::optional<recording::Chunk> chunk = chunks_.next()) take(*chunk);
  }
  return *model_;
}

const recording::HeapModel& Reader::read_until(const std::function<bool(const recording::HeapModel&)>& done) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds{60};
  while (!done(read())) {
    if (std::chrono::steady_clock::now() > deadline) throw std::runtime_error{"what was waited for has not come"};
    std::this_thread::sleep_for(std::chrono::milliseconds{2});
  }
  return *model_;
}

const recording::HeapModel& Reader::catch_up() {
  events::flush();
  return read();
}

recording::HeapFigures figures_of(const recording::HeapModel& model, MemoryKind kind) {
  recording::HeapFigures found;
  for (const recording::HeapFigures& figures : model.heaps()) {
    if (figures.heap.kind == kind) found = figures;
  }
  return found;
}

recording::Held block_of(const recording::HeapModel& model, std::string_view label) {
  std::optional<recording::Held> found;
  for (const recording::HeapFigures& figures : model.heaps()) {
    model.for_each_block(figures.heap.id, [&](const recording::Held& held) {
      if (!held.pending && model.text(model.origin(held.block.origin).label) == label) found = held;
    });
  }
  if (!found) throw std::runtime_error{"no block is labelled " + std::string{label}};
  return *found;
}

void expect_same_figures(const recording::HeapModel& model, const Runtime& runtime) {
  using enum MemoryKind;
  const auto list = [](const auto& all) {
    const Ledger& bytes = all.bytes;
    return std::array<std::uint64_t, 9>{bytes.reserved, bytes.requested,    bytes.padding,
                                        bytes.pending,  bytes.cached,       all.allocations,
                                        all.frees,      all.peak_requested, all.peak_reserved};
  };
  for (const MemoryKind kind : {device, pinned, write_combined, managed, pageable}) {
    EXPECT_EQ(list(figures_of(model, kind)), list(runtime.stats(kind))) << to_string(kind);
    EXPECT_EQ(figures_of(model, kind).unmatched, 0);
  }
  const ResidencyStats residency = runtime.stats().residency;
  EXPECT_EQ(figures_of(model).off_device,
            (recording::OffDevice{residency.overflowed, residency.asleep, residency.offloaded}));
}

void NoisyHeap::churn(std::size_t blocks) {
  for (; blocks > 0; --blocks) {
    const std::scoped_lock lock{mutex_};
    const auto* address = reinterpret_cast<const void*>(random_() >> 1);
    reporter_.allocated({.address = address, .bytes = random_() >> 16, .padding = random_() >> 16});
    reporter_.freed(address);
    ++allocations_;
  }
}

events::HeapSnapshot NoisyHeap::snapshot() {
  const std::scoped_lock lock{mutex_};
  events::HeapSnapshot snapshot{events::Moment::now()};
  snapshot.allocations = snapshot.frees = allocations_;
  return snapshot;
}

}  // namespace tidemark::test
