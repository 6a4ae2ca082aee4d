// Which files are written, and how large they get.

#include <iterator>
#include <optional>
#include <string>

#include <gmock/gmock.h>
#include <unistd.h>

#include "tidemark/profiler.hpp"

#include "profiler/events/reader.hpp"
#include "runtime/allocator/simulated.hpp"

namespace tidemark::test {
namespace {

using testing::HasSubstr;

class RecordingFile : public RecordingTest {
 protected:
  static std::string refusal(const ProfilerOptions& options) {
    return message_of<InvalidInput>([&] { return Profiler{options}; });
  }
};

TEST_F(RecordingFile, EventsAreWantedOnlyWhileItIsOpen) {
  NoisyHeap heap;
  heap.churn(3);
  EXPECT_FALSE(events::wanted());
  {
    const Profiler profiler{{.record = folder.path() / "run-%p.tidemark"}};
    EXPECT_TRUE(events::wanted());
    heap.churn(4);
  }
  EXPECT_FALSE(events::wanted());
  heap.churn(5);

  Reader reader{folder.path() / ("run-" + std::to_string(getpid()) + ".tidemark")};
  EXPECT_TRUE(reader.read().ended());
  EXPECT_EQ(reader.read().process().id, getpid());
  EXPECT_EQ(figures_of(reader.read(), NoisyHeap::kind).allocations, 7);
}

TEST_F(RecordingFile, OneMayEndWhileAnotherGoesOn) {
  NoisyHeap heap;
  const std::string second = folder.path() / "second.tidemark";
  const Profiler longer{{.record = path}};
  heap.churn(1);
  {
    const Profiler shorter{{.record = second}};
    heap.churn(2);
  }
  heap.churn(4);

  Reader whole{path};
  EXPECT_EQ(figures_of(whole.catch_up(), NoisyHeap::kind).frees, 7);
  EXPECT_FALSE(whole.read().ended());
  Reader part{second};
  EXPECT_EQ(figures_of(part.read(), NoisyHeap::kind).frees, 3);
  EXPECT_TRUE(part.read().ended());
}

TEST_F(RecordingFile, BadOptionsAreRefusedAndLoseNothing) {
  EXPECT_THAT(refusal({.record = folder.path() / "absent/run"}), HasSubstr("No such file"));
  EXPECT_THAT(refusal({.record = ""}), HasSubstr("No such file"));
  EXPECT_THAT(refusal({.record = folder.path()}), HasSubstr("Is a directory"));
  EXPECT_THAT(refusal({.record = folder.write("notes.txt", "mine")}), HasSubstr("is not a recording"));
  EXPECT_EQ(read_file(folder.path() / "notes.txt"), "mine");

  std::optional<Profiler> first{ProfilerOptions{.record = path}};
  EXPECT_THAT(refusal({.record = path}), HasSubstr("being written already"));
  first.reset();
  EXPECT_THAT(refusal({.record = path, .record_limit = 1000}), HasSubstr("at least 1.00 MiB"));
  EXPECT_THAT(refusal({.metrics = "no port", .record = path}), HasSubstr("no port"));
  const ScopedVariable limit{"TIDEMARK_RECORD_LIMIT", "lots"};
  EXPECT_THAT(refusal({.record = path}), HasSubstr("TIDEMARK_RECORD_LIMIT"));
  EXPECT_TRUE(Reader{path}.read().ended());
}

TEST_F(RecordingFile, ALimitDropsTheOldestPartAndItOpensAtAnyTime) {
  NoisyHeap heap;
  {
    const Profiler profiler{{.record = path, .record_limit = 1_MiB}};
    for (int round = 0; round < 12; ++round) {
      heap.churn(10'000);  // a quarter of the limit
      Reader reader{path};
      EXPECT_EQ(reader.read().process().id, getpid());
      events::flush();
      EXPECT_LE(std::filesystem::file_size(path), 1_MiB);
    }
  }
  Reader reader{path};
  EXPECT_TRUE(reader.read().ended());
  EXPECT_EQ(figures_of(reader.read(), NoisyHeap::kind).allocations, 120'000);
  EXPECT_GT(std::filesystem::file_size(path), 256_KiB);
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator{folder.path()}, {}), 1);
}

TEST_F(RecordingFile, AVariableSetsTheLimit) {
  const ScopedVariable limit{"TIDEMARK_RECORD_LIMIT", "1MiB"};
  NoisyHeap heap;
  const Profiler profiler{{.record = path}};
  for (int round = 0; round < 8; ++round) {
    heap.churn(10'000);  // a quarter of the limit
    events::flush();
  }
  EXPECT_LE(std::filesystem::file_size(path), 1_MiB);
}

}  // namespace
}  // namespace tidemark::test
