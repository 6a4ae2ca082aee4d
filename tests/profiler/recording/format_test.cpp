#include <algorithm>
#include <random>

#include "profiler/recording/checks.hpp"
#include "profiler/recording/script.hpp"
#include "profiler/recording/streams.hpp"

namespace tidemark::test {
namespace {

using namespace recording;
using namespace std::string_literals;

std::vector<Chunk> some_chunks() {
  Script script{{.checkpoint_every = 6}};
  const HeapId heap = script.heap();
  for (std::uint64_t bytes = 1; bytes <= 12; ++bytes) script.allocate(heap, bytes);
  return script.chunks();
}

/// Decodes a chunk that claims one event, at time 0, and holds these bytes.
void decode_plain(std::string plain) {
  OpenChunk open{pack({{.body = Ended{}}}).front()};
  open.plain = std::move(plain);
  unpack({{.bytes = open.sealed()}});
}

TEST(Format, EventsAreStoredAsTheManualSays) {
  const Chunk chunk = pack(
      {{Time{1000}, Allocated{HeapId{1}, 4096, 300, 212, OriginId{2}}}, {Time{1200}, Freed{HeapId{1}, 4095, true}}})[0];
  const OpenChunk open{chunk};
  EXPECT_EQ(open.plain, "\x09\x00\x01\x80\x40\xAC\x02\xD4\x01\x02\x0A\xC8\x01\x01\x01\x01"s);
  EXPECT_EQ(open.fields, "\0\0\x02\0\0\0\0\0\0\0\0\0\xE8\x03\0\0\0\0\0\0\xB0\x04\0\0\0\0\0\0\0\0\0\0"s);
  EXPECT_EQ(open.sealed(), chunk.bytes);
  EXPECT_EQ(stream_header(), "\x89TIDEMARK\r\n\x1a\x02\0\0\0"s);
}

TEST(Format, NumbersOfEveryLengthComeBack) {
  std::vector<Event> events;
  for (int bits = 0; bits < 64; ++bits) {
    for (const std::uint64_t number : {std::uint64_t{1} << bits, ~std::uint64_t{0} >> bits}) {
      events.push_back({.body = Mapped{HeapId{static_cast<std::uint32_t>(number)}, number, number}});
    }
  }
  const std::vector<Event> read = unpack(pack(events));
  for (std::size_t index = 0; index < events.size(); ++index) {
    const auto& [heap, address, bytes, present] = std::get<Mapped>(read.at(index).body);
    const Mapped& due = std::get<Mapped>(events[index].body);
    ASSERT_TRUE(heap == due.heap && address == due.address && bytes == due.bytes) << due.bytes;
  }
}

TEST(Format, ChunksAreNumberedAndCheckpointsDoNotCount) {
  std::vector<std::string> seen;
  ChunkWriter writer{[&](const Chunk& chunk) {
    seen.push_back(std::to_string(chunk.sequence) + "esr"[static_cast<int>(chunk.kind)] + std::to_string(chunk.part) +
                   (chunk.closes ? "." : " ") + std::to_string(chunk.event_count));
  }};
  for (const bool checkpoint : {false, true}) {
    if (checkpoint) writer.begin_checkpoint();
    for (std::size_t count = 0; count <= max_chunk_events; ++count) writer.add({.body = Dropped{1}});
  }
  writer.flush();
  writer.end_checkpoint();
  writer.add({.body = Ended{}});
  writer.flush();
  EXPECT_EQ(seen, (std::vector<std::string>{"0e0 16384", "1e0 1", "2s0 16384", "2r1.1", "2e0 1"}));
}

TEST(Format, TextsThatDoNotCompressStayWithinTheChunkLimit) {
  std::mt19937 random{1};
  std::vector<Event> events(70, {.body = Text{TextId{1}, std::string(max_text_bytes, ' ')}});
  for (Event& event : events) std::ranges::generate(std::get<Text>(event.body).text, std::ref(random));
  const Found found = read_chunks(stream_of(pack(events)));
  ASSERT_EQ(found.chunks.size(), 2);
  EXPECT_LE(found.chunks[0].bytes.size(), max_chunk_bytes);
  EXPECT_EQ(std::get<Text>(unpack(found.chunks).at(69).body).text, std::get<Text>(events[69].body).text);
}

TEST(Format, AWriterRefusesWhatNoReaderWouldTakeAndGoesOn) {
  std::vector<Chunk> chunks;
  ChunkWriter writer{[&](const Chunk& chunk) { chunks.push_back(chunk); }};
  const std::string longest(max_text_bytes, 'x');
  const auto refuses = [&](const Event& event, const char* cause) {
    return is_refused([&] { writer.add(event); }, cause);
  };
  writer.add({Time{9}, Dropped{1}});
  EXPECT_TRUE(refuses({.body = Text{TextId{1}, longest + 'x'}}, "64 KiB"));
  EXPECT_TRUE(refuses({.body = Stack{StackId{1}, std::vector<std::uint64_t>(257)}}, "256 items"));
  EXPECT_TRUE(refuses({.body = Series{.labels = Script::Labels(40, {longest, longest})}}, "larger than a chunk"));
  EXPECT_TRUE(refuses({Time::max(), Ended{}}, "time"));
  writer.add({Time{5}, Ended{}});
  writer.flush();
  const std::vector<Event> events = unpack(chunks);
  ASSERT_EQ(events.size(), 2);
  EXPECT_EQ(events[1].time, Time{9});
}

TEST(Format, MalformedEventsAreRefusedBeforeAnythingIsAllocated) {
  const std::string huge = "\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\x7F";
  const std::vector<std::pair<std::string, const char*>> cases{{"\x3f\0"s, "no known sort"},
                                                               {"\x49\0"s, "no known sort"},
                                                               {"\x17\x01", "later than its chunk"},
                                                               {"\x17\0\0"s, "follow its last event"},
                                                               {"\x0F\0"s, "ends within"},
                                                               {"\x01\0\x01\x05xy"s, "ends within"},
                                                               {"\x0F\0\xFF"s + huge, "64 bits"},
                                                               {"\x01\0\x01"s + huge, "text is too long"},
                                                               {"\x04\0\x01"s + huge, "list is too long"},
                                                               {"\x01\0\x80\x80\x80\x80\x10\0"s, "out of range"},
                                                               {"\x06\0\x01\0\x05\0"s, "out of range"},
                                                               {"\x0A\0\x01\0\x02"s, "out of range"},
                                                               {std::string(max_chunk_bytes, '\0'), "no sound header"}};
  for (const auto& one : cases) EXPECT_TRUE(is_refused([&] { decode_plain(one.first); }, one.second));
}

TEST(Format, BytesMayComeInPiecesOfAnySize) {
  const std::string stream = stream_of(some_chunks());
  for (const std::size_t piece : {1U, 3U, 52U, 200U}) {
    const Found found = read_chunks(stream, piece);
    EXPECT_EQ(stream_of(found.chunks), stream);
    EXPECT_FALSE(found.remainder);
  }
  EXPECT_TRUE(read_chunks(stream.substr(0, stream.size() - 1)).remainder);
}

TEST(Format, AFlipInAnyByteCostsThatChunkAndNoOther) {
  const std::vector<Chunk> chunks = some_chunks();
  for (std::size_t hit = 0; hit < chunks.size(); ++hit) {
    std::vector<Chunk> others = chunks;
    others.erase(others.begin() + static_cast<std::ptrdiff_t>(hit));
    for (std::size_t at = 0; at < chunks[hit].bytes.size(); ++at) {
      std::vector<Chunk> damaged = chunks;
      damaged[hit].bytes[at] = static_cast<char>(damaged[hit].bytes[at] ^ (1 << (at % 8)));
      const Found found = read_chunks(stream_of(damaged), 1 + (at % 70));
      ASSERT_EQ(stream_of(found.chunks), stream_of(others)) << "chunk " << hit << ", byte " << at;
      ASSERT_EQ(found.errors.size(), 1);
    }
  }
}

TEST(Format, AChunkThatHasLostBytesDoesNotSwallowTheNext) {
  std::vector<Chunk> chunks = some_chunks();
  chunks[1].bytes.erase(60, 5);
  const Found found = read_chunks(stream_of(chunks));
  EXPECT_EQ(found.chunks.size(), chunks.size() - 1);
  EXPECT_TRUE(mentions(found.errors.at(0), "byte " + std::to_string(16 + chunks[0].bytes.size())));
}

TEST(Format, NothingIsReadAfterAWrongStreamHeader) {
  for (std::size_t at = 0; at < stream_header().size(); ++at) {
    std::string stream = stream_of(some_chunks());
    ++stream[at];
    const Found found = read_chunks(stream, 5);
    EXPECT_TRUE(found.chunks.empty());
    ASSERT_EQ(found.errors.size(), 1);
    EXPECT_TRUE(mentions(found.errors[0], at < 12 ? "not a Tidemark recording" : "use a newer Tidemark"));
  }
}

}  // namespace
}  // namespace tidemark::test
