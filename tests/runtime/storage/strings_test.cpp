#include "runtime/storage/support.hpp"

namespace tidemark::test {
namespace {

using namespace std::string_view_literals;
using testing::ElementsAre;
using testing::ElementsAreArray;
using testing::IsEmpty;

using StringBuffers = Storage;

TEST_F(StringBuffers, AreOffsetsAndBytes) {
  const Strings texts{"tide", "", "潮🌊", "a\0b"sv};
  const StringBuffer strings{runtime, texts};
  EXPECT_THAT(strings_of(strings), ElementsAreArray(texts));
  EXPECT_THAT(values_of<std::uint64_t>(strings.offsets()), ElementsAre(0, 4, 4, 11, 14));
  EXPECT_EQ(strings.read(host).joined(), "tide潮🌊a\0b"sv);
}

TEST_F(StringBuffers, MayBeEmpty) {
  EXPECT_THAT(strings_of({runtime, Strings{}}), IsEmpty());
  EXPECT_THAT(strings_of({runtime, Strings{"", ""}}), ElementsAre("", ""));
}

TEST_F(StringBuffers, AreMirrored) {
  const StringBuffer strings{runtime, Strings{"ebb", "flow"}};
  strings.offsets().relocate(stream());
  device->fill(strings.bytes().view(0, 3).write(stream()).data(), std::byte{'z'}, 3, stream().handle());
  EXPECT_THAT(strings_of(strings), ElementsAre("zzz", "flow"));
}

TEST_F(StringBuffers, HaveViewsThatNest) {
  const StringBuffer strings{runtime, Strings{"a", "bb", "ccc", "dddd"}};
  EXPECT_THAT(strings_of(strings.view(1, 3).view(1, 2)), ElementsAre("ccc", "dddd"));
  EXPECT_THAT(strings_of(strings.view(4, 0)), IsEmpty());
  EXPECT_REFUSED(strings.view(1, 2).view(1, 2), "does not lie within 2");
  EXPECT_REFUSED(strings.view(1, SIZE_MAX), "does not lie within 4");
}

TEST_F(StringBuffers, RefuseInvalidUtf8) {
  // A stray continuation, a cut character, an overlong form, a surrogate, and a code point past the last.
  for (const char* bad : {"ab\x80", "ab\xE6\xBD", "ab\xC0\xAF", "ab\xED\xA0\x80", "ab\xF4\x90\x80\x80"}) {
    EXPECT_REFUSED((StringBuffer{runtime, Strings{"fine", bad}}), "string 1 is not valid UTF-8 at byte 2");
  }
}

TEST_F(StringBuffers, RefuseBadOffsets) {
  const Buffer<char8_t> bytes = StringBuffer{runtime, Strings{"aéb"}}.bytes();
  const auto with = [&](const std::vector<std::uint64_t>& offsets) { return StringBuffer{buffer_of(offsets), bytes}; };
  EXPECT_THAT(strings_of(with({1, 3, 4})), ElementsAre("é", "b"));
  EXPECT_REFUSED(with({}), "no string offsets");
  EXPECT_REFUSED(with({0, 3, 1}), "offset 2 is less than");
  EXPECT_REFUSED(with({0, 5}), "is 5, but there are 4 bytes");
  EXPECT_REFUSED(with({0, 2, 4}), "string 0 is not valid UTF-8 at byte 1");
}

TEST_F(StringBuffers, AreCheckedAgainWhenRead) {
  const StringBuffer strings{runtime, Strings{"ebb"}};
  device->fill(strings.offsets().write(stream()).data(), std::byte{0x7F}, 16, stream().handle());
  EXPECT_REFUSED(strings.read(host), "but there are 3 bytes");
}

}  // namespace
}  // namespace tidemark::test
