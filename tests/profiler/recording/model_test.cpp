#include <cmath>
#include <limits>
#include <map>
#include <random>

#include "profiler/recording/checks.hpp"
#include "profiler/recording/script.hpp"
#include "profiler/recording/streams.hpp"

namespace tidemark::test {
namespace {

using namespace recording;

constexpr std::uint64_t greatest = std::numeric_limits<std::uint64_t>::max();

/// What a reader has that starts at the model's checkpoint.
std::unique_ptr<HeapModel> described(const HeapModel& model) {
  auto copy = std::make_unique<HeapModel>();
  for (const Event& event : unpack(read_chunks(state_of(model)).chunks)) copy->apply(event);
  return copy;
}

TEST(Model, RefusesBadEventsAndChangesNothing) {
  Script script;
  const HeapId heap = script.heap();
  const std::uint64_t block = script.allocate(heap, 100);
  const std::vector<std::pair<Event::Body, const char*>> cases{
      {Text{TextId{0}, "none"}, "defines id 0"},
      {Text{TextId{3}, "sparse"}, "where 2 is next"},
      {Origin{.id = OriginId{0xFFFF'FFFF}}, "where 1 is next"},
      {Text{TextId{2}, std::string(max_text_bytes + 1, 'x')}, "65,536 bytes"},
      {ScopeName{.id = ScopeId{1}, .parent = ScopeId{1}}, "scope 1, which was never defined"},
      {Stack{StackId{1}, std::vector<std::uint64_t>(max_list_length + 1)}, "256 frames"},
      {Origin{.id = OriginId{1}, .stack = StackId{1}}, "stack 1"},
      {Heap{.id = HeapId{2}, .device = TextId{9}}, "text 9"},
      {Module{.begin = 2, .end = 1}, "address"},
      {Allocated{.heap = HeapId{}}, "heap 0"},
      {Allocated{.heap = heap, .address = block, .origin = OriginId{1}}, "origin 1"},
      {Allocated{.heap = heap, .address = block, .bytes = greatest, .padding = 2}, "bytes in a heap"},
      {Allocated{.heap = heap, .bytes = max_heap_bytes - 99}, "bytes in a heap"},
      {Allocated{.heap = heap, .address = greatest, .bytes = 2}, "address"},
      {Mapped{.heap = heap, .bytes = max_heap_bytes}, "bytes in a heap"},
      {Freed{.heap = HeapId{2}}, "heap 2"},
      {Held{.block = {.heap = heap}, .born = Time::min()}, "birth"},
      {Refused{.heap = heap, .ago = Time{-1}}, "duration"},
      {Activity{.duration = Time::max()}, "duration"},
      {BufferChanged{.status = TextId{2}}, "text 2"},
      {Reading{SeriesId{1}, 1}, "series 1"}};

  HeapModel model{script.model()};
  for (const auto& one : cases) {
    EXPECT_TRUE(is_refused([&] { model.apply({std::chrono::hours{1}, one.first}); }, one.second));
    EXPECT_EQ(state_of(model), state_of(script.model())) << one.second;
  }
}

TEST(Model, BlocksFromASnapshotTakeLittleMemoryAndChangeLikeAnyOthers) {
  constexpr HeapId heap{1};
  constexpr std::uint64_t count = 10'000;
  HeapModel model;
  model.apply({.body = Heap{.id = heap}});
  std::minstd_rand random{1};
  std::map<std::uint64_t, std::uint64_t> expected;  // bytes by address
  constexpr std::uint64_t page = 2 << 20;
  for (const std::uint64_t page_number : {1, 3, 0, 2}) {  // as the caches of two streams list theirs
    std::uint64_t address = page_number * page;
    for (std::uint64_t block = 0; block < count / 4; ++block, address += 512 * (1 + (random() % 4 / 3))) {
      expected[address] = 1 + (random() % 4);
      model.apply({.body = Held{{heap, address, expected[address]}, Time{-1}}});
    }
  }
  EXPECT_LT(model.memory_bytes(), 4 * count);

  for (std::uint64_t round = 0; round < count; ++round) {
    const std::uint64_t address = 512 * (random() % (4 * page / 512));
    const std::uint64_t bytes = expected[address];
    ASSERT_EQ(model.find_block(heap, address).value_or(Block{}).block.bytes, bytes);
    const bool frees = random() % 2 == 0;
    ASSERT_EQ(model.apply({.body = frees ? Event::Body{Freed{heap, address}} : Allocated{heap, address, 9}}).bytes,
              bytes);
    expected[address] = frees ? 0 : 9;
  }
  std::erase_if(expected, [](const auto& entry) { return entry.second == 0; });

  using Blocks = std::vector<std::pair<std::uint64_t, std::uint64_t>>;
  Blocks found;
  model.describe([&](const Event& event) {
    if (const auto* held = std::get_if<Held>(&event.body)) found.emplace_back(held->block.address, held->block.bytes);
  });
  EXPECT_EQ(found, Blocks(expected.begin(), expected.end()));
}

TEST(Model, HoldsNoMoreThanItsLimit) {
  HeapModel model;
  for (std::uint32_t number = 1; number <= max_heaps; ++number) model.apply({.body = Heap{.id = HeapId{number}}});
  EXPECT_TRUE(is_refused([&] { model.apply({.body = Heap{.id = HeapId{max_heaps + 1}}}); }, "4,096 heaps"));
  EXPECT_EQ(model.heaps().size(), max_heaps);
}

TEST(Model, RepeatedDefinitionsDoNoHarm) {
  Script script;
  const HeapId heap = script.heap();
  const OriginId origin = script.origin("weights", "train.cpp", 42);
  script.allocate(heap, 100, origin);
  for (int round = 0; round < 2; ++round) script.add(Module{.path = "/opt/train", .begin = 1, .end = 2});
  script.add(Text{script.text("weights"), "other"});
  script.add(Origin{.id = origin, .line = 7});
  script.add(Heap{.id = heap, .limit = 500});

  const HeapModel& model = script.model();
  EXPECT_EQ(model.text(model.origin(origin).label), "weights");
  EXPECT_EQ(model.origin(origin).line, 42);
  EXPECT_EQ(model.modules().size(), 1);
  EXPECT_EQ(model.heaps()[0].bytes.requested, 100);
  EXPECT_EQ(model.heaps()[0].heap.limit, 500);
}

TEST(Model, UnknownIdsGiveEmptyAnswers) {
  const HeapModel model;
  for (const std::uint32_t id : {0U, 1U}) {
    EXPECT_EQ(model.text(TextId{id}), "");
    EXPECT_EQ(model.origin(OriginId{id}).line, 0);
    EXPECT_TRUE(model.stack(StackId{id}).returns.empty());
    EXPECT_FALSE(model.find_block(HeapId{id}, 0));
    EXPECT_TRUE(model.mappings(HeapId{id}).empty());
    EXPECT_FALSE(model.value(SeriesId{id}));
  }
}

TEST(Model, JoinsAndSplitsMappings) {
  Script script;
  const HeapId heap = script.heap();
  for (const std::uint64_t address : {300U, 100U, 200U, 250U}) script.add(Mapped{heap, address, 100});
  ASSERT_EQ(script.model().mappings(heap).size(), 1);
  script.add(Mapped{heap, 150, 50, false});
  const std::vector<Mapped> left = script.model().mappings(heap);
  ASSERT_EQ(left.size(), 2);
  EXPECT_EQ(std::tuple(left[0].address, left[0].bytes, left[1].address, left[1].bytes), std::tuple(100, 50, 200, 200));
  EXPECT_EQ(script.model().heaps()[0].peak_reserved, 300);
}

TEST(Model, CountersStopAtTheirGreatest) {
  Script script;
  for (int round = 0; round < 2; ++round) {
    script.add(Dropped{greatest});
    script.bounce({}, 3, greatest);
    script.locality({}, "pageable", false, greatest);
  }
  EXPECT_EQ(script.model().dropped(), greatest);
  EXPECT_EQ(script.model().locality().at(0).count, greatest);
  EXPECT_EQ(script.model().bounces().at(0).bytes, greatest);
  EXPECT_EQ(script.model().bounces().at(0).transfers, 6);
}

TEST(Model, AReadingThatIsNotFiniteIsNoValue) {
  Script script;
  const SeriesId series = script.reading("load", {}, 2);
  EXPECT_EQ(script.model().value(series), 2);
  script.reading("load", {}, HUGE_VAL);
  EXPECT_FALSE(script.model().value(series));
}

TEST(Model, ACheckpointKeepsTheFirstAndLatestOomEventsWithTheirTimes) {
  Script script;
  const HeapId heap = script.heap();
  for (std::uint64_t bytes = 1; bytes <= 40; ++bytes) script.refuse(heap, bytes, {}, "no room");
  const auto model = described(script.model());
  ASSERT_EQ(model->oom_events().size(), 16);
  EXPECT_EQ(model->oom_events()[0].what.bytes, 1);
  EXPECT_EQ(model->oom_events()[0].time, std::chrono::microseconds{1});
  EXPECT_EQ(model->oom_events()[1].what.bytes, 26);
  EXPECT_EQ(model->oom_events().back().time, script.now());
}

TEST(Model, ACheckpointKeepsEachBuffersLastUses) {
  Script script;
  const HeapId heap = script.heap();
  const OriginId kernel = script.origin("x", "train.cpp", 1);
  const OriginId host = script.origin({.stream = ""});
  const std::uint64_t gone = script.buffer(kernel, script.allocate(heap, 8)).id;
  BufferChanged buffer = script.buffer(kernel, script.allocate(heap, 16));
  script.access(buffer.id, kernel, true);
  const Time written = script.now();
  script.access(buffer.id, host, false);
  buffer.status = script.text("spilled");
  script.add(buffer);
  script.add(BufferReleased{gone});
  script.access(gone, host, true);

  const auto model = described(script.model());
  std::vector<BufferRecord> records;
  model->for_each_buffer([&](const BufferRecord& record) { records.push_back(record); });
  ASSERT_EQ(records.size(), 1);
  const auto& [state, on_host, on_device] = records[0];
  EXPECT_EQ(model->text(state.status), "spilled");
  EXPECT_EQ(on_device.write.value_or(BufferRecord::Use{}).time, written);
  EXPECT_EQ(on_host.read.value_or(BufferRecord::Use{}).origin, host);
  EXPECT_FALSE(on_device.read || on_host.write);
}

}  // namespace
}  // namespace tidemark::test
