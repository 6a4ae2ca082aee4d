#include <cmath>
#include <limits>

#include "tidemark/compressed_buffer.hpp"

#include "runtime/storage/support.hpp"

namespace tidemark::test {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;

using Codecs = Storage;

constexpr float infinity = std::numeric_limits<float>::infinity();

TEST_F(Codecs, ZstdKeepsEveryBitOfEveryType) {
  for (const ElementType type : every_type()) {
    for (const std::size_t size : {0U, 1U, 1000U}) {
      const AnyBuffer plain = noise(type, size);
      const AnyBuffer decoded = decompress(compress(plain, Codec::zstd));
      EXPECT_EQ(decoded.type(), type);
      EXPECT_EQ(bytes_of(decoded), bytes_of(plain)) << to_string(type);
    }
  }
}

TEST_F(Codecs, TheDescriptorSaysWhatWasDone) {
  const Buffer<double> plain = buffer_of(std::vector<double>(1000, 0.5));
  const CompressedBuffer packed = compress(plain, Codec::zstd);
  EXPECT_THAT(packed.descriptor(),
              FieldsAre(Codec::zstd, false, ElementType::f64, 1000, 8000, packed.payload().size()));
  EXPECT_LT(packed.payload().size(), 100);
  EXPECT_THAT(compress(plain.view(10, 100), Codec::bf16).descriptor(),
              FieldsAre(Codec::bf16, true, ElementType::f64, 100, 800, 200));
}

TEST_F(Codecs, NarrowingGivesTheNearestValues) {
  const Buffer<float> plain = buffer_of<float>({1, -2.5, 0.1F, 65'519, 65'520});
  const CompressedBuffer half = compress(plain, Codec::f16);
  EXPECT_THAT(values_of<Half>(half.payload()),
              ElementsAre(Half{0x3C00}, Half{0xC100}, Half{0x2E66}, Half{0x7BFF}, Half{0x7C00}));
  EXPECT_THAT(values_of<float>(decompress(half)), ElementsAre(1, -2.5, 0.0999755859375, 65'504, infinity));
  EXPECT_THAT(values_of<float>(decompress(compress(plain, Codec::bf16))),
              ElementsAre(1, -2.5, 0.10009765625, 65'536, 65'536));
}

TEST_F(Codecs, ADoubleIsRoundedOnlyOnce) {
  // As a float it would be the tie between 1 and the next half, and go down.
  const Buffer<double> plain = buffer_of<double>({1 + 0x1p-11 + 0x1p-40, std::nan("")});
  EXPECT_THAT(values_of<double>(decompress(compress(plain, Codec::f16))), ElementsAre(1 + 0x1p-10, testing::IsNan()));
}

TEST_F(Codecs, ReadFromAndSurviveOnTheDevice) {
  const Buffer<float> plain = counting<float>(100);
  plain.relocate(stream());
  const CompressedBuffer packed = compress(plain, Codec::zstd);
  packed.payload().relocate(stream());
  EXPECT_EQ(bytes_of(decompress(packed)), bytes_of(plain));
}

TEST_F(Codecs, RefuseWhatTheyCannotEncode) {
  EXPECT_REFUSED(compress(counting<int>(4), Codec::f16), "the f16 codec narrows f64 or f32, not i32");
  EXPECT_REFUSED(compress(noise(ElementType::f16, 4), Codec::bf16), "not f16");
  EXPECT_REFUSED(compress(counting<float>(4), Codec{9}), "there is no codec 9");
  EXPECT_REFUSED(compress(runtime.buffer<float>(4), Codec::zstd), "before anything was written");
}

TEST_F(Codecs, APayloadMustAgreeWithItsDescriptor) {
  const AnyBuffer frame = compress(counting<int>(4), Codec::zstd).payload();
  const AnyBuffer halves = noise(ElementType::f16, 4);
  EXPECT_REFUSED((CompressedBuffer{Codec::zstd, ElementType::i32, 5, frame}), "not the zstd encoding of 5 i32");
  EXPECT_REFUSED((CompressedBuffer{Codec::zstd, ElementType::i32, (1ULL << 62) + 4, frame}), "not the zstd encoding");
  EXPECT_REFUSED((CompressedBuffer{Codec::f16, ElementType::f32, 5, halves}), "not the f16 encoding");
  EXPECT_REFUSED((CompressedBuffer{Codec::bf16, ElementType::f32, 4, halves}), "not the bf16 encoding");
  EXPECT_REFUSED(decompress({Codec::zstd, ElementType::boolean, 16, frame}), "bool 8 is neither 0 nor 1");
  EXPECT_REFUSED(decompress({Codec::zstd, ElementType::i32, 4, frame.view(0, frame.size() - 1)}), "is damaged");
}

}  // namespace
}  // namespace tidemark::test
