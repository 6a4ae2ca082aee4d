#include "runtime/allocator/random_program.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include <gmock/gmock.h>

namespace tidemark::test {
namespace {

constexpr std::size_t page = 2_MiB;

RuntimeOptions options_for(unsigned seed, std::size_t scale, bool limited) {
  RuntimeOptions options{.host_limit = 32_MiB};
  if (limited) options.limit = scale * (seed % 2 == 0 ? 96_MiB : 512_MiB);
  if (seed % 3 == 1) options.cross_stream_waits = false;
  if (seed % 5 == 2) options.max_cached = 6_MiB;
  options.debug = seed % 7 == 5;
  options.backing = seed % 7 == 3 || *options.debug ? Backing::segments : Backing::pages;
  return options;
}

}  // namespace

RandomProgram::RandomProgram(std::shared_ptr<Simulator> device, unsigned seed, std::optional<std::size_t> left_free)
    : device_{std::move(device)},
      random_{seed},
      scale_{left_free ? *left_free / 96_MiB : device_->info().capacity / 1_GiB},
      options_{options_for(seed, scale_, !left_free)},
      runtime_{device_, options_},
      room_{left_free.value_or(runtime_.stats().limit)} {
  if (left_free) device_->occupy(device_->info().capacity - *left_free);
  while (streams_.size() < 4) streams_.push_back(runtime_.make_stream());
  streams_.push_back(runtime_.bare_stream(StreamHandle::process_default));
}

void RandomProgram::step() {
  const std::size_t choice = below(100);
  if (choice < 36) {
    const MemoryKind kind = choice < 30 ? MemoryKind::device : MemoryKind::pinned;
    const Block* block = allocate(allocating_stream(), kind);
    if (block != nullptr && kind != MemoryKind::device) {
      device_->host_access(block->allocation.data(), block->allocation.size());
    }
    if (block != nullptr && below(8) != 0) {
      device_->launch(block->stream.handle(), block->allocation.data(), block->allocation.size());
    }
  } else if (choice < 70) {
    if (below(40) < blocks_.size()) free(any_block());
  } else if (choice < 76) {
    use();
  } else if (choice < 84) {
    read_elsewhere();
  } else if (choice < 92) {
    device_->advance(any_stream().handle(), 1 + below(10));
  } else if (choice < 93) {
    any_stream().synchronize();
  } else if (choice < 95) {
    streams_[below(streams_.size() - 1)] = runtime_.make_stream();
  } else if (choice < 96) {
    runtime_.trim();
  } else if (choice < 97) {
    capture();
  } else {
    launch_or_drop_graph();
  }
}

/// With large blocks, one stream does most of the work, so that its holes come again.
Stream& RandomProgram::allocating_stream() { return scale_ > 1 && below(4) != 0 ? streams_[0] : any_stream(); }

std::size_t RandomProgram::any_size(MemoryKind kind) {
  if (kind != MemoryKind::device) return 1 + below(16_KiB << below(10));
  // A size that comes again can find its holes stitched already.
  if (scale_ > 1 && below(2) == 0) return below(2) == 0 ? last_freed_ : 1 + below(32_MiB * scale_);
  return 1 + below(64_KiB * scale_ << below(10));
}

/// By age, since the order of addresses differs from run to run.
RandomProgram::Blocks::iterator RandomProgram::any_block() {
  std::vector<Blocks::iterator> all;
  for (auto block = blocks_.begin(); block != blocks_.end(); ++block) all.push_back(block);
  const auto chosen = all.begin() + static_cast<std::ptrdiff_t>(below(all.size()));
  std::ranges::nth_element(all, chosen, {}, [](Blocks::iterator block) { return block->second.serial; });
  return *chosen;
}

RandomProgram::Block* RandomProgram::allocate(const Stream& stream, MemoryKind kind) {
  const std::size_t bytes = any_size(kind);
  const std::size_t alignment = below(8) == 0 ? std::size_t{1} << below(22) : 512;
  Allocation allocation;
  try {
    allocation = runtime_.allocate(bytes, stream, {.kind = kind, .alignment = alignment});
  } catch (const OutOfMemory&) {
    if (kind == MemoryKind::device) expect_oom_is_deserved(bytes);
    return nullptr;
  }

  const auto* start = allocation.as<const std::byte>();
  EXPECT_EQ(reinterpret_cast<std::uintptr_t>(start) % alignment, 0);
  const auto next = blocks_.lower_bound(start);
  EXPECT_TRUE(next == blocks_.end() || start + bytes <= next->first) << "it overlaps the next block";
  EXPECT_TRUE(next == blocks_.begin() || std::prev(next)->first + std::prev(next)->second.allocation.size() <= start)
      << "it overlaps the block before";

  peak_[kind] = std::max(peak_[kind], requested_[kind] += bytes);
  return &blocks_.emplace(start, Block{std::move(allocation), kind, stream, ++allocations_}).first->second;
}

/// On pages, only the pages that live blocks touch, and the budget of large pages, may stand in a request's way.
void RandomProgram::expect_oom_is_deserved(std::size_t bytes) const {
  if (options_.backing != Backing::pages || memory_held_by_graphs_ || device_->failure_fired()) return;
  std::set<std::uintptr_t> pages;
  for (const auto& [start, block] : blocks_) {
    if (block.kind != MemoryKind::device) continue;
    const auto first = reinterpret_cast<std::uintptr_t>(start);
    for (auto number = first / page; number * page < first + block.allocation.size(); ++number) pages.insert(number);
  }
  EXPECT_GT(pages.size() * page + bytes, room_ - runtime_.stats().limit / 64);
}

void RandomProgram::use() {
  if (blocks_.empty()) return;
  const auto& [start, block] = *any_block();
  device_->launch(block.stream.handle(), start, block.allocation.size(),
                  block.read_elsewhere ? Access::read : Access::write);
}

void RandomProgram::read_elsewhere() {
  if (blocks_.empty()) return;
  auto& [start, block] = *any_block();
  const Stream& other = any_stream();
  const std::shared_ptr<const EventHandle> event{new EventHandle{device_->create_event()},
                                                 [&](const EventHandle* handle) {
                                                   device_->destroy_event(*handle);
                                                   delete handle;
                                                 }};
  device_->record(*event, block.stream.handle());
  device_->wait(other.handle(), *event);
  runtime_.use_on(start, other);
  device_->launch(other.handle(), start, block.allocation.size(), Access::read);
  block.read_elsewhere = true;
}

void RandomProgram::free(Blocks::iterator block) {
  const std::size_t bytes = block->second.allocation.size();
  requested_[block->second.kind] -= bytes;
  if (block->second.kind == MemoryKind::device) last_freed_ = bytes;
  blocks_.erase(block);
}

/// Captures a few kernels on temporaries, while other streams go on allocating.
void RandomProgram::capture() {
  const Stream stream = streams_[0];
  std::optional<GraphMemory> memory;
  std::unique_ptr<const CaptureScope> scope;
  if (below(2) == 0) {
    memory = runtime_.make_graph_memory();
    scope.reset(new CaptureScope{memory->capture(stream)});  // NOLINT(modernize-make-unique): it cannot be moved
  }
  memory_held_by_graphs_ = true;
  std::vector<const std::byte*> temporaries;
  const auto end_capture = [&] {
    for (const std::byte* start : temporaries) free(blocks_.find(start));
    return device_->end_capture(stream.handle());
  };

  device_->begin_capture(stream.handle());
  try {
    for (int kernel = 0; kernel < 6; ++kernel) {
      const bool captured = below(3) != 0;
      const Block* block = allocate(captured ? stream : streams_[1], MemoryKind::device);
      if (block == nullptr) continue;
      const auto* start = block->allocation.as<const std::byte>();
      device_->launch(block->stream.handle(), start, block->allocation.size());
      if (below(2) == 0) {
        free(blocks_.find(start));
      } else if (captured) {
        temporaries.push_back(start);
      }
    }
  } catch (const Error&) {
    device_->destroy_graph(end_capture());
    throw;
  }
  graphs_.push_back({memory, end_capture(), any_stream()});
}

void RandomProgram::launch_or_drop_graph() {
  if (graphs_.empty()) return;
  const auto graph = graphs_.begin() + static_cast<std::ptrdiff_t>(below(graphs_.size()));
  if (graph->memory) graph->memory->launch_on(graph->stream);
  device_->launch_graph(graph->id, graph->stream.handle());
  if (below(2) == 0) {
    device_->destroy_graph(graph->id);
    graphs_.erase(graph);
  }
  memory_held_by_graphs_ = !graphs_.empty();
}

void RandomProgram::check() const {
  runtime_.validate();
  for (const auto& [kind, requested] : requested_) {
    const PoolStats stats = runtime_.stats(kind);
    const Ledger& bytes = stats.bytes;
    EXPECT_EQ(bytes.requested, requested);
    EXPECT_EQ(bytes.reserved, bytes.requested + bytes.padding + bytes.pending + bytes.cached);
    EXPECT_EQ(stats.peak_requested, peak_.at(kind));
    EXPECT_LE(stats.peak_reserved, stats.limit);
  }
  EXPECT_THAT(device_->violations(), testing::IsEmpty());
}

void RandomProgram::finish() {
  while (!blocks_.empty()) free(blocks_.begin());
  for (const Graph& graph : std::exchange(graphs_, {})) device_->destroy_graph(graph.id);
  device_->drain();
  runtime_.trim();
  check();
  EXPECT_EQ(runtime_.stats(MemoryKind::device).bytes, Ledger{});
  EXPECT_EQ(runtime_.stats(MemoryKind::pinned).bytes, Ledger{});
}

}  // namespace tidemark::test
