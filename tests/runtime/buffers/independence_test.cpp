// A stream's copies do not queue behind those of an unrelated stream. The simulator runs only the work that is waited
// for, so a stream that is still busy afterwards has held nobody up.

#include <algorithm>
#include <vector>

#include "tidemark/constant_cache.hpp"

#include "runtime/buffers/fixture.hpp"

namespace tidemark::test {
namespace {

class Independence : public SimulatedBuffers {
 protected:
  Bytes on_host(std::uint8_t value) {
    const Bytes buffer = runtime.buffer<std::uint8_t>(100);
    std::ranges::fill(buffer.overwrite(host), value);
    return buffer;
  }

  /// Leaves an upload that cannot start before a kernel on the stream has finished.
  Bytes upload_behind_a_kernel(const Stream& stream) {
    const Bytes buffer = written(runtime, 100, 1, stream);
    std::ranges::fill(buffer.overwrite(host), 2);
    buffer.prefetch(stream);
    return buffer;
  }

  bool is_busy(const Stream& stream) { return !device->is_idle(stream.handle()); }

  Runtime& runtime = start();
};

TEST_F(Independence, UploadsZerosAndConstantsPassAnUploadThatWaits) {
  const Stream slow = runtime.make_stream();
  const Stream quick = runtime.make_stream();
  const Bytes stuck = upload_behind_a_kernel(slow);
  ConstantCache constants{runtime};
  const std::vector<std::uint8_t> threes(100, 3);

  EXPECT_EQ(seen_on(quick, on_host(3)), threes);
  EXPECT_EQ(seen_on(quick, constants.get(threes, quick)), threes);
  EXPECT_THAT(seen_on(quick, runtime.buffer<std::uint8_t>(100, {.zeroed = true})), testing::Each(0));
  EXPECT_TRUE(is_busy(slow));
  EXPECT_THAT(seen_on(slow, stuck), testing::Each(2));
}

TEST_F(Independence, ADownloadWaitsOnlyForItsOwnWriter) {
  const std::vector streams{runtime.make_stream(), runtime.make_stream(), runtime.make_stream()};
  std::vector<Bytes> results;
  for (const Stream& stream : streams) results.emplace_back(written(runtime, 100, 7, stream)).prefetch(host);

  EXPECT_TRUE(holds(results[2], 7));
  EXPECT_TRUE(is_busy(streams[1]));
  EXPECT_TRUE(holds(results[1], 7));
  EXPECT_TRUE(is_busy(streams[0]));
}

TEST_F(Independence, AnUploadPassesACopyToAPeerThatWaits) {
  const auto peer = device->make_peer({});
  Runtime other{peer, {}};
  const Stream slow = runtime.make_stream();
  const Stream there = other.make_stream();
  const Bytes moving = written(runtime, 100, 5, slow);
  moving.prefetch(there);

  std::ignore = other.buffer<std::uint8_t>(100, {.zeroed = true}).read(there);
  there.synchronize();
  EXPECT_TRUE(holds(written(runtime, 100, 6, runtime.make_stream()), 6));
  EXPECT_TRUE(is_busy(slow));
}

TEST_F(Independence, APipelineKeepsToAFewTransferStreams) {
  const Stream stream = runtime.make_stream();
  const auto streams_after = [&](int steps) {
    for (int step = 0; step < steps; ++step) {
      upload_behind_a_kernel(stream);
      const Bytes buffer = on_host(1);
      fill(buffer.write(stream), 2, stream);
      buffer.prefetch(host);
    }
    const std::vector<std::string> held = device->leaks();
    return *std::ranges::find_if(held, [](const std::string& sort) { return sort.find("stream") != sort.npos; });
  };
  const std::string early = streams_after(2);
  EXPECT_EQ(streams_after(20), early);
}

}  // namespace
}  // namespace tidemark::test
