#include "tidemark/copy.hpp"

#include <cstring>

#include "tidemark/devices.hpp"

#include "runtime/storage/support.hpp"

namespace tidemark::test {
namespace {

using testing::ElementsAre;

using Copies = Storage;

TEST_F(Copies, BetweenViewsKeepTheRest) {
  for (const Place place : {Place{host}, Place{stream()}}) {
    const Buffer<int> to = buffer_of<int>({9, 9, 9, 9});
    copy(counting<int>(8).view(5, 2), to.view(1, 2), place);
    EXPECT_THAT(values_of<int>(to), ElementsAre(9, 5, 6, 9));
  }
}

TEST_F(Copies, WithinOneBufferActAsMemmove) {
  constexpr std::size_t total = 6;
  for (const Place place : {Place{host}, Place{stream()}}) {
    for (std::size_t size = 0; size <= total; ++size) {
      for (std::size_t from = 0; from + size <= total; ++from) {
        for (std::size_t to = 0; to + size <= total; ++to) {
          const Buffer<int> buffer = counting<int>(total + 1).view(1, total);
          std::vector<int> expected = values_of<int>(buffer);
          std::memmove(expected.data() + to, expected.data() + from, size * sizeof(int));
          copy(buffer.view(from, size), buffer.view(to, size), place);
          ASSERT_EQ(values_of<int>(buffer), expected) << size << " from " << from << " to " << to;
        }
      }
    }
  }
}

TEST_F(Copies, OnAStreamStayOnTheDeviceAndDoNotWait) {
  const Buffer<int> from = counting<int>(4);
  const Buffer<int> to = from.like();
  from.relocate(stream());
  const std::size_t waits = device->host_waits();

  copy(from, to, stream());
  copy(to.view(0, 3), to.view(1, 3), stream());
  EXPECT_EQ(device->host_waits(), waits);
  EXPECT_EQ(to.info().status, BufferStatus::device);
  EXPECT_EQ(runtime.buffer_stats().uploaded_bytes, from.size_bytes());
  EXPECT_EQ(runtime.buffer_stats().downloaded_bytes, 0);
  EXPECT_THAT(values_of<int>(to), ElementsAre(0, 0, 1, 2));
}

TEST_F(Copies, EncodeAndDecodeBetweenEveryPairOfCodecs) {
  const Buffer<float> zeros = buffer_of(std::vector<float>(200));
  const Buffer<float> source = counting<float>(200);  // exact in either narrow type
  for (const Codec first : {Codec::zstd, Codec::f16, Codec::bf16}) {
    for (const Codec second : {Codec::zstd, Codec::f16, Codec::bf16}) {
      CompressedBuffer encoded = compress(zeros, first);
      CompressedBuffer transcoded = compress(zeros, second, {.label = "kept"});
      const Buffer<float> decoded = source.like();
      copy(source, encoded);
      copy(encoded, transcoded);
      copy(transcoded, decoded);

      EXPECT_EQ(values_of<float>(decoded), values_of<float>(source));
      EXPECT_EQ(transcoded.descriptor(), compress(source, second).descriptor());
      EXPECT_EQ(bytes_of(transcoded.payload()), bytes_of(compress(source, second).payload()));
      EXPECT_NE(transcoded.payload().info().id, encoded.payload().info().id);
      EXPECT_EQ(transcoded.payload().info().label.text(), "kept");
    }
  }
}

TEST_F(Copies, LeaveACompressedBufferOnItsRuntime) {
  Runtime elsewhere{make_host_device(8_MiB, 1), {}};
  CompressedBuffer to = compress(elsewhere.buffer<float>(3, {.zeroed = true}), Codec::zstd);
  copy(counting<float>(3), to);
  EXPECT_EQ(to.payload().info().device_name, "host:1");
  EXPECT_THAT(values_of<float>(decompress(to)), ElementsAre(0, 1, 2));
}

TEST_F(Copies, RefuseAnotherSizeOrTypeAndChangeNothing) {
  const Buffer<float> plain = counting<float>(3);
  CompressedBuffer packed = compress(plain, Codec::f16);
  const auto expect_refused = [&](const AnyBuffer& other, const char* cause) {
    const CompressedBuffer other_packed = compress(other, Codec::zstd);
    EXPECT_REFUSED(copy(other, plain), cause);
    EXPECT_REFUSED(copy(other, packed), cause);
    EXPECT_REFUSED(copy(other_packed, plain), cause);
    EXPECT_REFUSED(copy(other_packed, packed), cause);
  };
  expect_refused(noise(ElementType::f32, 4), "cannot copy 4 f32 elements to 3 f32 elements: the sizes differ");
  expect_refused(noise(ElementType::i32, 3), "cannot copy 3 i32 elements to 3 f32 elements: the types differ");
  EXPECT_THAT(values_of<float>(plain), ElementsAre(0, 1, 2));
  EXPECT_THAT(values_of<float>(decompress(packed)), ElementsAre(0, 1, 2));
}

TEST_F(Copies, FromABadSourceChangeNothing) {
  const Buffer<int> to = counting<int>(3);
  const AnyBuffer frame = compress(noise(ElementType::i32, 3), Codec::zstd).payload();
  EXPECT_REFUSED(copy(CompressedBuffer{Codec::zstd, ElementType::i32, 3, frame.view(0, frame.size() - 1)}, to),
                 "damaged");
  EXPECT_REFUSED(copy(to.like(), to, stream()), "before anything was written");
  EXPECT_THAT(values_of<int>(to), ElementsAre(0, 1, 2));
}

}  // namespace
}  // namespace tidemark::test
