#include "support/gpu.hpp"

#include <cstdint>

#include <gtest/gtest.h>

#include "tidemark/runtime.hpp"

namespace tidemark::test {
namespace {

TEST(BuffersOnAGpu, ATransferOfMoreThanFourGibibytesArrivesWhole) {
  TIDEMARK_NEED_GPU();
  Runtime runtime{{.device = "cuda:0", .host_limit = 5_GiB}};
  const Stream stream = runtime.make_stream();
  const Buffer<std::uint8_t> buffer = runtime.buffer<std::uint8_t>(4_GiB + 3, {.zeroed = true});
  runtime.device().fill(buffer.view(2_GiB + 1, 2_GiB + 1).write(stream).data(), std::byte{1}, 2_GiB + 1,
                        stream.handle());
  {
    const auto values = buffer.write(host);
    EXPECT_EQ(values[2_GiB], 0);
    EXPECT_EQ(values[2_GiB + 1], 1);
    EXPECT_EQ(values[4_GiB + 1], 1);
    EXPECT_EQ(values[4_GiB + 2], 0);
    values[4_GiB + 2] = 9;
  }
  buffer.relocate(stream);
  const Buffer<std::uint8_t> last = runtime.buffer<std::uint8_t>(1);
  runtime.device().copy(last.overwrite(stream).data(), buffer.view(4_GiB + 2, 1).read(stream).data(), 1,
                        stream.handle());
  EXPECT_EQ(last.read(host)[0], 9);
}

}  // namespace
}  // namespace tidemark::test
