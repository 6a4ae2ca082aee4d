#include "backends/cuda/bounded_cache.hpp"

#include <vector>

#include <gmock/gmock.h>

namespace tidemark::test {
namespace {

struct MockQueue : ops::Queue {
  MOCK_METHOD(Device&, device, (), (const, override));
  MOCK_METHOD(StreamHandle, handle, (), (const, override));
  MOCK_METHOD(const ops::Settings&, settings, (), (const, override));
  MOCK_METHOD(bool, is_captured, (), (const, override));
  MOCK_METHOD(void*, scratch, (std::size_t), (override));
  MOCK_METHOD(void*, shared_scratch, (std::size_t), (override));
  MOCK_METHOD(Access<std::byte>, keep, (std::size_t, Label), (override));
  MOCK_METHOD(std::size_t, room, (), (override));
  MOCK_METHOD(void, restart_timing, (), (override));
  MOCK_METHOD(void, count_lookup, (std::string_view, bool), (override));
  MOCK_METHOD(void, count_copy, (std::size_t), (override));
};

TEST(BoundedCache, DropsWhatWasUsedLongestAgo) {
  MockQueue queue;
  EXPECT_CALL(queue, count_lookup("test", false)).Times(4);
  EXPECT_CALL(queue, count_lookup("test", true)).Times(2);
  ops::dnn::BoundedCache<int> cache{"test", 2};
  int made = 0;
  std::vector<int> values;
  for (const int key : {1, 2, 1, 3, 1, 2})
    values.push_back(cache.get(queue, ops::dnn::CacheKey{key}, [&] { return ++made; }));
  EXPECT_THAT(values, testing::ElementsAre(1, 2, 1, 3, 1, 4));
}

}  // namespace
}  // namespace tidemark::test
