// The recordings in samples/ stand for those that users have stored. They never change: see docs/internals/formats.md.

#include <filesystem>
#include <fstream>
#include <set>

#include "profiler/recording/checks.hpp"
#include "profiler/recording/script.hpp"
#include "profiler/recording/streams.hpp"
#include "support/process.hpp"

namespace tidemark::test {
namespace {

using namespace recording;
using namespace std::string_literals;

std::filesystem::path sample_path(std::uint32_t version) {
  return prefix() / "share/tidemark/recordings" / ("v" + std::to_string(version) + ".tidemark");
}

std::vector<Event> timed(const std::vector<Event::Body>& bodies) {
  std::vector<Event> events;
  events.reserve(bodies.size());
  for (const Event::Body& body : bodies) events.push_back({Time{1000 * (events.size() + 1)}, body});
  return events;
}

/// Every sort of event and every enumerator. Any two fields of a sort differ in some event, so none can take another's
/// place unnoticed.
std::vector<Event::Body> bodies_of_version_1() {
  constexpr std::uint64_t base = 0x7F00'0000'0000;
  constexpr HeapId heap{1};
  constexpr OriginId origin{2};
  constexpr TextId label{3};
  constexpr TextId word{4};
  constexpr TextId file{5};
  constexpr TextId function{6};
  constexpr TextId device{7};
  constexpr TextId stream{8};
  return {recording::Process{.id = 76, .command = "no rank"},
          recording::Process{77, "train --fast", "node-1", "0.1.0", 1'700'000'000'000'000'000, 3},
          Text{TextId{1}, "epoch"},
          Text{TextId{2}, "unused"},
          Text{label, "\"重み\"\n%s##\xFF\0."s},
          Text{word, "step"},
          Text{file, "train.cpp"},
          Text{function, "main"},
          Text{device, "cuda:0"},
          Text{stream, "compute"},
          ScopeName{ScopeId{1}, {}, TextId{1}},
          ScopeName{ScopeId{2}, ScopeId{1}, word},
          Module{"/opt/train", "c0ffee", 0x1000, 0x2000, 0x9000},
          Stack{StackId{1}, {0x2345, ~std::uint64_t{0}}},
          Origin{OriginId{1}, label, ScopeId{2}, file, 41, function, {}, 4710, {}},
          Origin{origin, label, ScopeId{1}, file, 42, function, stream, 4711, StackId{1}},
          Heap{heap, device, MemoryKind::managed, std::uint64_t{8} << 30, true, false},
          Heap{HeapId{2}, device, MemoryKind::device, 1 << 20, false, true},
          Heap{HeapId{3}, device, MemoryKind::pinned},
          Heap{HeapId{4}, device, MemoryKind::write_combined},
          Heap{HeapId{5}, device, MemoryKind::pageable},
          Series{SeriesId{1}, "hits_total", {{"cache", "small"}, {"device", "cuda:0"}}},
          HeapReset{heap, 10, 8, 2, 2000, 3000},
          Mapped{heap, base, 1 << 23, true},
          Mapped{heap, base + (1 << 22), 1 << 22, false},
          Held{{heap, base, 1000, 24, origin}, Time{-5}, true},
          Allocated{heap, base + 8192, 5000, 120, origin},
          Allocated{heap, base + 4096, 300, 212, origin},
          Freed{heap, base + 8192, true},
          Settled{heap, base + 8192},
          Held{{HeapId{2}, 0x9000, 512, 0, origin}, Time{7}, false},
          Freed{HeapId{2}, 0x9000, false},
          Refused{heap, std::uint64_t{1} << 40, origin, "no room", Time{3}},
          Dropped{6},
          BufferChanged{9, origin, device, word, 300, label, function, {0x5000, true}, {base + 4096, false}},
          BufferChanged{8, origin, device, word, 100, label, {}, {0, false}, {base, true}},
          BufferAccessed{9, origin, true, Time{2}},
          BufferAccessed{9, OriginId{1}, false},
          BufferReleased{8},
          Activity{Activity::Kind::scope, word, {}, origin, Time{200}},
          Activity{Activity::Kind::op, word, device, origin, Time{300}},
          Activity{Activity::Kind::upload, word, device, origin, Time{400}, 10},
          Activity{Activity::Kind::download, word, device, origin, Time{500}, 20},
          Activity{Activity::Kind::peer_copy, word, device, origin, Time{600}, 30},
          Activity{Activity::Kind::spill, word, device, origin, Time{700}, 40},
          LocalityChecked{device, origin, word, true, 5},
          LocalityChecked{device, origin, label, false, 6},
          Bounced{device, origin, 3, 900},
          Reading{SeriesId{1}, 2.5},
          DeviceWork{DeviceWork::Kind::kernel, function, device, 13, origin, Time{900}, Time{100}},
          DeviceWork{DeviceWork::Kind::copy, word, device, 14, origin, Time{850}, Time{300}, Time{40}, 512},
          DeviceWork{DeviceWork::Kind::memset, word, device, 15, origin, Time{800}, Time{600}, Time{50}, 4096},
          Ended{}};
}

/// Those of version 1, and before their end what version 2 adds.
std::vector<Event::Body> bodies_of_version_2() {
  using Occasion = HoldersFound::Occasion;
  constexpr HeapId cache{6};
  constexpr TextId device{7};
  constexpr TextId file{9};
  std::vector<Event::Body> added{
      Text{file, "train.py"},
      Text{TextId{10}, "y = model(x)"},
      Text{TextId{11}, "PyTorch"},
      CallFrame{FrameId{1}, {}, file, 38, TextId{6}, TextId{10}, true},
      CallFrame{FrameId{2}, FrameId{1}, TextId{5}, 1750, TextId{4}, {}, false},
      Heap{cache, device, MemoryKind::device, 0, false, true, Heap::Role::cache, HeapId{2}, TextId{11}, TextId{4}},
      Heap{.id = HeapId{7}, .device = device, .role = Heap::Role::sampled_cache}};
  for (std::uint32_t category = 0; category < category_names.size(); ++category) {
    added.emplace_back(Origin{.id = OriginId{3 + category},
                              .file = file,
                              .line = 38,
                              .frame = FrameId{2},
                              .category = static_cast<Category>(category),
                              .module = TextId{4},
                              .pool = TextId{1}});
  }
  added.insert(
      added.end(),
      {Mapped{cache, 0x10'0000, 0x8000}, Allocated{cache, 0x10'0000, 700, 324, OriginId{3}},
       Reassigned{cache, 0x10'0000, OriginId{5}}, Relocated{cache, 0x10'0000, 0x4000, Residency::host},
       Relocated{cache, 0x10'3000, 0x2000, Residency::asleep}, Relocated{cache, 0x10'0000, 0x400, Residency::device},
       LocalityChecked{device, OriginId{3}, TextId{3}, false, 6, 4096, Time{70}}, StepEnded{12},
       HoldersFound{Occasion::oom}, HoldersFound{Occasion::request},
       HoldersFound{Occasion::exit, {{OriginId{5}, 700, 1, "__main__.kept", "a list of 1", "[0]"}}}, ExitBegan{Time{4}},
       Offloaded{cache, 0x9000}, Offloaded{cache, 0x100}, HeapReset{.heap = HeapId{7}, .peak_overflow = 77}});
  for (std::uint8_t kind = 0; kind <= static_cast<std::uint8_t>(Moved::Kind::stall); ++kind) {
    added.emplace_back(Moved{cache, static_cast<Moved::Kind>(kind), OriginId{5}, OriginId{3}, 2, 700, Time{90}});
  }
  std::vector<Event::Body> bodies = bodies_of_version_1();
  bodies.insert(bodies.end() - 1, added.begin(), added.end());
  return bodies;
}

/// With an empty checkpoint at its start, and a full one in the middle.
std::string recording_of(const std::vector<Event>& events) {
  std::vector<Chunk> chunks;
  ChunkWriter writer{[&](Chunk chunk) { chunks.push_back(std::move(chunk)); }};
  HeapModel model;
  for (std::size_t index = 0; index < events.size(); ++index) {
    if (index == 0 || index == events.size() * 2 / 3) {
      writer.begin_checkpoint();
      model.describe([&](const Event& event) { writer.add(event); });
      writer.end_checkpoint();
    }
    model.apply(events[index]);
    writer.add(events[index]);
  }
  writer.flush();
  return stream_of(chunks);
}

TEST(Sample, TheLatestVersionHasOneWithEverySortOfEvent) {
  const std::vector<Event> events = timed(bodies_of_version_2());
  std::set<std::size_t> sorts;
  for (const Event& event : events) sorts.insert(event.body.index());
  EXPECT_EQ(sorts.size(), std::variant_size_v<Event::Body>);

  const std::filesystem::path path = sample_path(format_version);
  if (std::filesystem::exists(path)) return;
  std::ofstream{path.filename(), std::ios::binary} << recording_of(events);
  FAIL() << "this version has no sample: add " << std::filesystem::absolute(path.filename()) << " to samples/";
}

TEST(Sample, EachVersionHasItsStatedEvents) {
  for (const auto& [version, bodies] : {std::pair{1U, bodies_of_version_1()}, {2U, bodies_of_version_2()}}) {
    Found found = read_chunks(read_file(sample_path(version)));
    EXPECT_TRUE(found.errors.empty());
    EXPECT_FALSE(found.remainder);
    std::erase_if(found.chunks, [](const Chunk& chunk) { return chunk.kind != ChunkKind::events; });
    // Events have no ==, but equal ones pack to equal bytes.
    EXPECT_EQ(stream_of(pack(unpack(found.chunks))), stream_of(pack(timed(bodies)))) << version;
  }
}

TEST(Sample, WhatVersion2AddsSurvivesACheckpoint) {
  HeapModel whole;
  for (const Event& event : timed(bodies_of_version_2())) whole.apply(event);
  HeapModel model;
  whole.describe([&](const Event& event) { model.apply(event); });

  const HeapFigures& cache = model.heaps()[5];
  EXPECT_EQ(cache.heap.parent, HeapId{2});
  EXPECT_EQ(cache.by_category, (CategoryBytes{0, 0, 700}));
  EXPECT_EQ(cache.off_device, (OffDevice{.overflowed = 0x2C00, .asleep = 0x2000, .offloaded = 0x100}));
  EXPECT_EQ(cache.peak_overflow, 0x2C00 + 0x9000);
  ASSERT_EQ(model.moves().size(), 7);
  EXPECT_EQ(model.moves()[0].stalled, Time{90});
  EXPECT_EQ(model.steps(), 12);
  EXPECT_EQ(model.exit_began(), whole.exit_began());
  EXPECT_EQ(model.text(model.frame(model.frame(FrameId{2}).caller).source), "y = model(x)");
  ASSERT_EQ(model.holders(HoldersFound::Occasion::exit).size(), 1);
  EXPECT_EQ(model.holders(HoldersFound::Occasion::exit)[0].name, "__main__.kept");
}

TEST(Sample, Version1LeadsToItsStatedHeapFromEitherCheckpoint) {
  const std::vector<Chunk> chunks = read_chunks(read_file(sample_path(1))).chunks;
  ASSERT_EQ(chunks.size(), 4);
  for (const std::size_t first : {0U, 2U}) {
    History history;
    for (const Chunk& chunk : std::span{chunks}.subspan(first)) history.append(chunk);
    const auto model = history.latest();
    EXPECT_TRUE(model->ended());
    EXPECT_EQ(model->process().rank, 3);
    EXPECT_EQ(model->dropped(), 6);
    EXPECT_EQ(model->value(SeriesId{1}), 2.5);
    ASSERT_EQ(model->heaps().size(), 5);
    EXPECT_EQ(model->heaps()[0].bytes, (Ledger{1 << 22, 300, 212, 1024, (1 << 22) - 1536}));
    EXPECT_EQ(model->heaps()[0].peak_requested, 5300);
    EXPECT_TRUE(model->heaps()[1].heap.held_at_exit);
  }
}

}  // namespace
}  // namespace tidemark::test
