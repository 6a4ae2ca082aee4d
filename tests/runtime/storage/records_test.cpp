#include <checkpoint_generated.h>

#include "tidemark/flatbuffers.hpp"

#include "runtime/storage/support.hpp"
#include "storage/record.hpp"

namespace tidemark::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

using Records = Storage;

/// A record with the right checksum and any fields at all.
struct Forgery {
  std::uint32_t version = 1;
  schema::ElementType type = schema::ElementType::u8;
  std::uint64_t size = 2;
  std::vector<std::uint8_t> data{1, 2};
  flatbuffers::Optional<schema::Codec> codec = flatbuffers::nullopt;
  std::vector<std::uint64_t> offsets;
  std::vector<std::int64_t> extents;

  Bytes bytes() const {
    flatbuffers::FlatBufferBuilder builder;
    builder.Pad(sizeof(detail::Trailer));
    schema::FinishRecordBuffer(builder, schema::CreateRecordDirect(builder, version, type, size, &data, codec,
                                                                   offsets.empty() ? nullptr : &offsets,
                                                                   extents.empty() ? nullptr : &extents));
    const auto record = std::as_writable_bytes(std::span{builder.GetBufferPointer(), builder.GetSize()});
    detail::seal(record);
    return {record.begin(), record.end()};
  }
};

TEST_F(Records, EveryTypeRoundTrips) {
  for (const ElementType type : every_type()) {
    EXPECT_EQ(schema::EnumNameElementType(static_cast<schema::ElementType>(type)),
              type == ElementType::boolean ? "boolean" : to_string(type));
    for (const std::size_t size : {0U, 1U, 333U}) {
      const AnyBuffer buffer = noise(type, size);
      const AnyBuffer loaded = deserialize(runtime, serialize(buffer)).buffer();
      EXPECT_EQ(loaded.type(), type);
      EXPECT_EQ(bytes_of(loaded), bytes_of(buffer)) << to_string(type);
    }
  }
}

TEST_F(Records, AViewOnTheDeviceWritesOnlyItself) {
  const Buffer<int> buffer = counting<int>(1000);
  buffer.relocate(stream());
  const Bytes record = serialize(buffer.view(500, 2));
  EXPECT_EQ(record, serialize(buffer_of<int>({500, 501})));
  EXPECT_THAT(values_of<int>(deserialize(runtime, record).buffer()), ElementsAre(500, 501));
}

TEST_F(Records, StringsAndTheirViewsRoundTrip) {
  const StringBuffer strings{runtime, Strings{"ebb", "", "潮", "flow"}};
  const auto again = [&](const StringBuffer& some) { return deserialize(runtime, serialize(some)).strings(); };
  EXPECT_EQ(strings_of(again(strings)), strings_of(strings));
  EXPECT_THAT(strings_of(again(strings.view(1, 2))), ElementsAre("", "潮"));
  EXPECT_EQ(again(strings.view(1, 2)).bytes().size(), 3);
  EXPECT_THAT(strings_of(again(strings.view(2, 0))), IsEmpty());
}

TEST_F(Records, CompressedBuffersStayCompressed) {
  for (const Codec codec : {Codec::zstd, Codec::f16, Codec::bf16}) {
    const CompressedBuffer packed = compress(counting<double>(100), codec);
    const CompressedBuffer loaded = deserialize(runtime, serialize(packed)).compressed();
    EXPECT_EQ(loaded.descriptor(), packed.descriptor());
    EXPECT_EQ(bytes_of(decompress(loaded)), bytes_of(counting<double>(100)));
  }
}

TEST_F(Records, AskingForAnotherKindIsAnError) {
  const Stored stored = deserialize(runtime, serialize(counting<int>(2)));
  EXPECT_REFUSED(stored.strings(), "it is a plain buffer");
  EXPECT_REFUSED(stored.compressed(), "it is a plain buffer");
  EXPECT_REFUSED(Stored{compress(stored.buffer(), Codec::zstd)}.buffer(), "it is a compressed buffer");
}

TEST_F(Records, NestInTheCallersBuilder) {
  flatbuffers::FlatBufferBuilder builder;
  const auto name = builder.CreateString("odd");
  const auto weights = serialize(counting<double>(3), builder);
  const auto vocabulary = serialize(StringBuffer{runtime, Strings{"ebb", "flow"}}, builder);
  builder.Finish(CreateCheckpoint(builder, name, weights, vocabulary));

  flatbuffers::Verifier verifier{builder.GetBufferPointer(), builder.GetSize()};
  ASSERT_TRUE(VerifyCheckpointBuffer(verifier));
  const Checkpoint& checkpoint = *GetCheckpoint(builder.GetBufferPointer());
  EXPECT_EQ(checkpoint.weights_nested_root()->size(), 3);
  EXPECT_EQ(reinterpret_cast<std::uintptr_t>(checkpoint.weights_nested_root()->data()->data()) % 8, 0);
  EXPECT_THAT(values_of<double>(deserialize(runtime, checkpoint.weights()).buffer()), ElementsAre(0, 1, 2));
  EXPECT_THAT(strings_of(deserialize(runtime, checkpoint.vocabulary()).strings()), ElementsAre("ebb", "flow"));
  EXPECT_REFUSED(deserialize(runtime, nullptr), "absent");
}

TEST_F(Records, NeedNotBeAligned) {
  Bytes bytes = serialize(counting<double>(2));
  bytes.insert(bytes.begin(), std::byte{});
  EXPECT_THAT(values_of<double>(deserialize(runtime, std::span{bytes}.subspan(1)).buffer()), ElementsAre(0, 1));
}

TEST_F(Records, EveryTruncationAndEveryFlippedBitIsAnError) {
  Bytes record = serialize(StringBuffer{runtime, Strings{"ebb", "flow"}});
  for (std::size_t size = 0; size < record.size(); ++size) {
    EXPECT_REFUSED(deserialize(runtime, std::span{record}.first(size)), "truncated");
  }
  for (std::size_t bit = 0; bit < record.size() * 8; ++bit) {
    record[bit / 8] ^= std::byte{1} << bit % 8;
    const bool in_identifier = bit / 32 == 1;
    EXPECT_REFUSED(deserialize(runtime, record), in_identifier ? "not a Tidemark buffer" : "altered");
    record[bit / 8] ^= std::byte{1} << bit % 8;
  }
  record.push_back({});
  EXPECT_REFUSED(deserialize(runtime, record), "added to");
}

TEST_F(Records, ARightChecksumIsNotEnough) {
  using Type = schema::ElementType;
  const auto open = [&](const Forgery& forgery) { return deserialize(runtime, forgery.bytes()); };
  EXPECT_THAT(values_of<std::uint8_t>(open({}).buffer()), ElementsAre(1, 2));
  EXPECT_REFUSED(open({.extents = {2, 1}}), "only one of a tensor's extents and strides");
  EXPECT_REFUSED(open({.version = 2, .type = Type{99}}),
                 "version 2 of the format, and this Tidemark reads up to version 1");
  EXPECT_REFUSED(open({.version = 0}), "no version");
  EXPECT_REFUSED(open({.type = Type{99}}), "99");
  EXPECT_REFUSED(open({.size = 3}), "2 bytes for 3 u8");
  EXPECT_REFUSED(open({.type = Type::u16, .size = (1ULL << 63) + 1}), "over the limit");
  EXPECT_REFUSED(open({.type = Type::boolean}), "bool 1 is neither 0 nor 1");
  EXPECT_REFUSED(open({.codec = schema::Codec{7}}), "no codec 7");
  EXPECT_REFUSED(open({.codec = schema::Codec::zstd}), "not the zstd encoding");
  EXPECT_REFUSED(open({.type = Type::f32, .data = {1, 2, 3}, .codec = schema::Codec::f16}), "not a whole number");
  EXPECT_REFUSED(open({.offsets = {0, 2}}), "not plain utf8");
  EXPECT_REFUSED(open({.type = Type::utf8, .offsets = {0, 3}}), "there are 2 bytes");
  EXPECT_REFUSED(open({.type = Type::utf8, .data = {1, 0xFF}, .offsets = {0, 2}}), "not valid UTF-8");

  Bytes wild_root = Forgery{}.bytes();
  wild_root[2] = std::byte{1};
  detail::seal(wild_root);
  EXPECT_REFUSED(deserialize(runtime, wild_root), "not a well-formed FlatBuffer");
}

TEST_F(Records, TheReadersLimitCoversExpansion) {
  const Buffer<char8_t> zeros = buffer_of(std::vector<char8_t>(4096));
  const Bytes packed = serialize(compress(zeros, Codec::zstd));
  EXPECT_REFUSED(deserialize(runtime, serialize(zeros), {.max_bytes = 4096}), "over the limit of 4,096");
  EXPECT_REFUSED(deserialize(runtime, packed, {.max_bytes = 4095}), "expands to 4,096 utf8 elements");
  EXPECT_EQ(deserialize(runtime, packed, {.max_bytes = 4096}).compressed().descriptor().size, 4096);
}

TEST_F(Records, TheLimitOfAFlatBufferIsMetBeforeAnyMemoryIsTaken) {
  flatbuffers::FlatBufferBuilder builder;
  for (const std::size_t bytes : {2_GiB - 64, 2_GiB, 4_GiB + 8}) {
    const AnyBuffer huge = runtime.buffer<std::uint8_t>(bytes, {.zeroed = true});
    EXPECT_REFUSED(serialize(huge, SIZE_MAX), "limited to 2 GiB");
    EXPECT_REFUSED(serialize(huge, builder), "limited to 2 GiB");
  }
  EXPECT_EQ(builder.GetSize(), 0);

  builder.Pad(4096);
  EXPECT_REFUSED(serialize(runtime.buffer<std::uint8_t>(2_GiB - 4096, {.zeroed = true}), builder), "limited to 2 GiB");
  EXPECT_EQ(usage(MemoryKind::pinned).reserved, 0);
}

TEST_F(Records, NeverExceedTheirRoom) {
  const Buffer<float> plain = counting<float>(3);
  for (const Stored& stored :
       {Stored{plain}, Stored{compress(plain, Codec::zstd)}, Stored{StringBuffer{runtime, Strings{"a"}}}}) {
    EXPECT_REFUSED(serialize(stored, serialize(stored).size() - 1), "does not fit");
  }
}

}  // namespace
}  // namespace tidemark::test
