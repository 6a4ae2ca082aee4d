#include "support.hpp"

namespace tidemark::test {
namespace {

using Check = Scripted;

/// What a check that fails has to say.
std::string breach(const std::string& file, const std::string& flag) {
  const Outcome outcome = command({"check", file, flag});
  EXPECT_EQ(outcome.status, 1) << outcome.out << outcome.err;
  return squeezed(outcome.out);
}

TEST_F(Check, PassesAtTheLimitAndFailsAByteBelowIt) {
  script.free(allocate(4_MiB, "logits", 20));
  const std::string file = ended();
  EXPECT_THAT(output_of({"check", file, "--max-peak", "4MiB", "--no-leaks"}), HasSubstr("nothing leaked"));

  const std::string text = breach(file, "--max-peak=4194303");
  EXPECT_THAT(text, HasSubstr("the peak on cuda:0 is 4.00 MiB (4194304 bytes), which is 1 B over"));
  EXPECT_THAT(text, HasSubstr("train.cpp:20 logits"));
}

TEST_F(Check, ALeakOfPinnedMemoryFailsOnlyWhenAskedAbout) {
  script.allocate(script.heap("cuda:0", MemoryKind::pinned), 1_KiB, script.origin("staging", "io.cpp", 3));
  const std::string file = ended();
  EXPECT_THAT(breach(file, "--no-leaks"), HasSubstr("1.00 KiB cuda:0 pinned 1 io.cpp:3 staging"));
  EXPECT_EQ(command({"check", file, "--max-peak", "0"}).status, 0);
}

TEST_F(Check, ARecordingThatIsCutShortCanBreachButNotPass) {
  script.free(allocate(4_MiB, "logits", 20));
  EXPECT_THAT(breach(saved(), "--max-peak=1GiB"), HasSubstr("UNKNOWN"));
  EXPECT_THAT(breach(saved(), "--no-leaks"), HasSubstr("UNKNOWN"));
  EXPECT_THAT(breach(saved(), "--max-peak=1MiB"), HasSubstr("FAILED"));
}

TEST_F(Check, ADamagedRecordingDoesNotPass) {
  const std::string file = damaged();
  EXPECT_THAT(breach(file, "--max-peak=1GiB"), HasSubstr("UNKNOWN"));
  EXPECT_THAT(breach(file, "--no-leaks"), HasSubstr("damaged"));
}

TEST_F(Check, DroppedEventsHideThePeakOnlyOfADeviceWithSeveralHeaps) {
  allocate(1_MiB, "weights", 1);
  script.add(recording::Dropped{10});
  Script with_one_heap;
  with_one_heap.allocate(with_one_heap.heap(), 1_MiB);
  with_one_heap.add(recording::Dropped{10});
  with_one_heap.end();
  script.allocate(script.heap(), 1_MiB);

  EXPECT_EQ(command({"check", with_one_heap.write(path_of("one.tidemark")), "--max-peak=1GiB"}).status, 0);
  EXPECT_THAT(breach(ended(), "--max-peak=1GiB"), HasSubstr("UNKNOWN"));
}

TEST_F(Check, ALostStartMayHideThePeakOfADeviceWithSeveralHeaps) {
  const recording::HeapId other = script.heap();
  const std::uint64_t first = allocate(4_MiB, "weights", 1);
  script.free(script.allocate(other, 4_MiB));
  script.free(first);
  const std::size_t start = script.bytes().size();
  script.checkpoint();
  script.end();
  const std::string file =
      folder.write("late.tidemark", std::string{recording::stream_header()} + script.bytes().substr(start));

  EXPECT_THAT(breach(file, "--max-peak=6MiB"), HasSubstr("UNKNOWN"));
  EXPECT_EQ(command({"check", file, "--max-peak=8MiB"}).status, 0);
}

TEST_F(Check, ARecordingOfNoAllocationDoesNotPass) {
  Script no_device;
  no_device.end();
  for (const std::string& file : {ended(), no_device.write(path_of("empty.tidemark")).string()}) {
    for (const char* flag : {"--max-peak=1GiB", "--no-leaks"}) {
      EXPECT_THAT(breach(file, flag), HasSubstr("UNKNOWN no allocation was recorded"));
    }
  }
}

TEST_F(Check, RefusesToCheckNothing) {
  const std::string file = ended();
  expect_refusal({"check", file}, "nothing to check");
  expect_refusal({"check", file, "--no-leaks", "--max-peak", ""}, "--max-peak");
  expect_refusal({"check", file, "--max-peak", "12G"}, "is not a size");
  expect_refusal({"check", "--no-leaks"}, "FILE is required");
}

}  // namespace
}  // namespace tidemark::test
