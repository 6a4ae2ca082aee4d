#include "runtime/relocation/fixture.hpp"

namespace tidemark::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

using SetLimit = Relocating;

TEST_F(SetLimit, TrimsThenSpillsThenOverflows) {
  open({.limit = 128_MiB, .overflow = 64_MiB});
  const Allocation raw = filled(40_MiB, 1);
  const Buffer<std::uint8_t> buffer = runtime->buffer<std::uint8_t>(40_MiB);
  device->launch(stream().handle(), buffer.overwrite(stream()).data(), buffer.size());
  filled(40_MiB, 2);

  runtime->set_limit(90_MiB);
  EXPECT_LE(on_device(), 90_MiB);
  EXPECT_EQ(runtime->buffer_stats().spills, 0);
  runtime->set_limit(50_MiB);
  EXPECT_LE(on_device(), 50_MiB);
  EXPECT_EQ(runtime->buffer_stats().spills, 1);
  EXPECT_EQ(on_host(raw), 0);
  runtime->set_limit(10_MiB);
  EXPECT_EQ(on_device(), 10_MiB);
  EXPECT_EQ(runtime->stats().limit, 10_MiB);

  runtime->set_limit(Limit::share(0.5));
  EXPECT_EQ(on_host(raw), 0);
  EXPECT_TRUE(holds(raw, 1));
}

TEST_F(SetLimit, RefusesWhatItCannotMeetAndSaysWhy) {
  open({.limit = 128_MiB});
  const Allocation held = filled(60_MiB, 1, "weights");
  EXPECT_THAT(message_of<OutOfMemory>([&] { runtime->set_limit(32_MiB); }),
              AllOf(HasSubstr("stays 128 MiB, and cannot fall to 32.0 MiB"),
                    HasSubstr("60.0 MiB in 1 block: \"weights\""), HasSubstr("TIDEMARK_OVERFLOW=32MiB")));
  EXPECT_EQ(runtime->stats().limit, 128_MiB);
  EXPECT_NO_THROW(filled(60_MiB, 2));
}

TEST_F(SetLimit, RefusesDuringACapture) {
  open({.overflow = 64_MiB});
  const Allocation held = filled(20_MiB, 1);
  device->begin_capture(stream().handle());
  EXPECT_THAT(message_of<OutOfMemory>([&] { runtime->set_limit(10_MiB); }), HasSubstr("being captured"));
  device->end_capture(stream().handle());
}

TEST_F(SetLimit, MayRiseFarAboveTheFirst) {
  open({.limit = 8_MiB});
  runtime->set_limit(512_MiB);
  EXPECT_NO_THROW(static_cast<void>(runtime->allocate(500_MiB, stream())));
}

}  // namespace
}  // namespace tidemark::test
