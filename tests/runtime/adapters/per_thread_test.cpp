// Compiled as by nvcc's `--default-stream per-thread`, unlike memory_resource_test.cpp in the same program.

#include "runtime/adapters/null_stream.hpp"

namespace tidemark::test {
namespace {

using PerThreadSource = Simulated;

TEST_F(PerThreadSource, ANullStreamIsTheThreadsOwn) {
  EXPECT_EQ(null_streams_handle(), StreamHandle::per_thread);
  EXPECT_EQ(pending_after_null_stream(start()), 4_MiB);
}

}  // namespace
}  // namespace tidemark::test
