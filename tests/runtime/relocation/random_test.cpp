// Seeded programs that allocate, write, free, sleep, wake and change the limit, while another thread writes through a
// stream that the runtime never sees and the driver sometimes fails. Every byte is compared with a copy.

#include <list>
#include <random>
#include <string>

#include "tidemark/environment.hpp"

#include "runtime/relocation/fixture.hpp"

namespace tidemark::test {
namespace {

class RandomProgram : public Relocating {
 protected:
  void run(unsigned seed, std::size_t page, std::size_t pages, int steps) {
    SCOPED_TRACE(seed);
    random_.seed(seed);
    limit_ = page * pages;
    open({.limit = limit_, .overflow = limit_}, {.page_size = page});
    foreign_ = device->create_stream();
    streams_ = {stream(), runtime->framework_stream(stream().handle()), runtime->make_stream()};
    device->set_intruder([&] { intrude(); });
    for (int step = 0; step < steps && !HasFailure(); ++step) take_step();
    device->set_intruder({});
    moved_ += residency().moved_to_device;

    while (!blocks_.empty() && !HasFailure()) free(blocks_.begin());
    blocks_.clear();
    runtime->set_limit(2 * limit_);
    runtime->wake();
    runtime->trim();
    EXPECT_EQ(usage().reserved + usage(MemoryKind::pinned).reserved, 0);
    streams_.clear();
    device->destroy_stream(foreign_);
    TearDown();
  }

  std::size_t moved_ = 0;
  std::size_t slept_ = 0;

 private:
  struct Block {
    Allocation memory;
    std::string label;
    StreamHandle writer;
    std::vector<std::byte> expected;
    bool is_asleep = false;
    bool is_lost = true;  ///< until it is written whole
  };
  using Place = std::list<Block>::iterator;

  std::size_t below(std::size_t bound) { return random_() % bound; }
  Place any_block() { return std::next(blocks_.begin(), static_cast<std::ptrdiff_t>(below(blocks_.size()))); }
  std::string any_label() { return any_block()->label; }

  void take_step() {
    const std::size_t choice = below(100);
    if (blocks_.empty() || choice < 40) return failing([&] { allocate(); });
    if (choice < 60) return write_to(*any_block());
    if (choice < 90) return free(any_block());
    if (choice < 92) return failing([&] { runtime->set_limit(limit_ / 2 + below(limit_)); });
    if (choice < 94) return failing([&] { runtime->trim(); });
    return choice < 96 ? sleep() : wake();
  }

  /// One time in five, some driver call fails.
  void failing(const std::function<void()>& action) {
    if (below(5) == 0) device->fail_call(1 + below(30), below(2) == 0 ? Failure::error : Failure::out_of_memory);
    try {
      action();
    } catch (const OutOfMemory&) {  // NOLINT(bugprone-empty-catch): the limits are tight
    } catch (const SystemError&) {
      EXPECT_TRUE(device->failure_fired());
    }
    device->fail_call(0);
    runtime->validate();
    ASSERT_THAT(device->violations(), testing::IsEmpty());
  }

  void allocate() {
    const std::size_t bytes = 1 + below(limit_ / (std::size_t{3} << below(7)));
    const Stream& on = streams_[below(streams_.size())];
    const std::string label{static_cast<char>('a' + below(3))};
    Allocation memory = runtime->allocate(bytes, on, Label{label});
    device->fail_call(0);
    const bool is_foreign = below(2) == 0;
    if (is_foreign) on.synchronize();
    write_to(blocks_.emplace_back(
        Block{std::move(memory), label, is_foreign ? foreign_ : on.handle(), std::vector<std::byte>(bytes)}));
  }

  void write_to(Block& block) {
    if (block.is_asleep || is_writing_) return;
    const std::size_t size = block.expected.size();
    const std::size_t offset = block.is_lost ? 0 : below(size);
    const std::size_t bytes = block.is_lost ? size : 1 + below(std::min(size - offset, 64_KiB));
    const auto value = static_cast<std::byte>(random_());
    is_writing_ = true;
    try {
      device->fill(block.memory.as<std::byte>() + offset, value, bytes, block.writer);
      std::memset(&block.expected[offset], std::to_integer<int>(value), bytes);
      block.is_lost = false;
    } catch (const Error&) {
      EXPECT_TRUE(device->failure_fired());
    }
    is_writing_ = false;
  }

  void intrude() {
    if (blocks_.empty() || below(3) != 0) return;
    if (Block& block = *any_block(); block.writer == foreign_) write_to(block);
  }

  void free(Place place) {
    Block block = std::move(*place);
    blocks_.erase(place);
    if (block.writer == foreign_ || below(2) == 0 || blocks_.empty()) device->synchronize(block.writer);
    if (!block.is_asleep && !block.is_lost && device->is_idle(block.writer)) {
      device->host_access(block.memory.data(), block.memory.size(), Access::read);
      ASSERT_THAT(device->violations(), testing::IsEmpty());
      ASSERT_EQ(std::memcmp(block.memory.data(), block.expected.data(), block.expected.size()), 0);
    }
    failing([&] { block.memory.reset(); });
  }

  void sleep() {
    const std::string kept = below(2) == 0 ? any_label() : "";
    const std::string discarded = any_label();
    SleepOptions options{.discard = {discarded}};
    if (!kept.empty()) options.keep = {kept};
    for (Block& block : blocks_) {
      block.is_asleep |= block.label != kept;
      block.is_lost |= block.label != kept && block.label == discarded;
    }
    failing([&] { slept_ += runtime->sleep(options); });
  }

  void wake() {
    const std::string label = below(2) == 0 ? any_label() : "";
    failing([&] {
      runtime->wake(label.empty() ? std::vector<std::string>{} : std::vector{label});
      for (Block& block : blocks_) block.is_asleep &= !label.empty() && block.label != label;
    });
  }

  std::mt19937_64 random_;
  std::size_t limit_ = 0;
  StreamHandle foreign_{};
  std::vector<Stream> streams_;
  std::list<Block> blocks_;
  bool is_writing_ = false;
};

unsigned seed_count(unsigned usual) {
  const auto parse = [](std::string_view text) { return static_cast<unsigned>(std::stoul(std::string{text})); };
  return from_environment("TIDEMARK_TEST_SEEDS", parse).value_or(usual);
}

TEST_F(RandomProgram, OnManySmallPages) {
  for (unsigned seed = 0; seed < seed_count(12) && !HasFailure(); ++seed)
    run(seed, 16_KiB, seed % 4 == 0 ? 256 : 64, 300);
  EXPECT_GT(moved_, 0);
  EXPECT_GT(slept_, 0);
}

TEST_F(RandomProgram, OnBlocksLargeEnoughToStitch) {
  for (unsigned seed = 0; seed < seed_count(12) / 12 && !HasFailure(); ++seed) run(seed, 2_MiB, 100, 200);
  EXPECT_GT(slept_, 0);
}

}  // namespace
}  // namespace tidemark::test
