// What the finding of an OOM gives as its cause.

#include "python_program.hpp"

namespace tidemark::test {
namespace {

using testing::ElementsAre;

// NOLINTNEXTLINE(misc-multiple-inheritance): each test is the body of a program
class Ooms : public testing::Test, protected PythonProgram {};

TEST_F(Ooms, SayWhetherFragmentationWasTheCause) {
  tensor(1, 100_MiB);
  script.refuse(heap, 50_MiB, at(2), "");
  script.refuse(heap, 1_GiB, at(3), "");
  script.add(recording::Mapped{heap, std::uint64_t{1} << 50, 64_MiB});
  script.refuse(heap, 40_MiB, at(4), "");
  hold(1, "__main__.history");
  const recording::Report found = exit();
  const auto owners = HasSubstr("train.py:1 100 MiB (held by __main__.history");
  ASSERT_EQ(found.findings.size(), 3);
  EXPECT_THAT(found.findings[0].advice, ElementsAre(HasSubstr("the request is larger"), owners));
  EXPECT_THAT(found.findings[1].advice, ElementsAre(HasSubstr("not the cause: 100 MiB was live"), owners));
  EXPECT_THAT(found.findings[2].advice, ElementsAre(HasSubstr("Fragmentation is the cause"), owners));
}

TEST_F(Ooms, NameWhatElseFilledTheDevice) {
  const auto others_hold = [&](std::uint64_t bytes) {
    script.reading("tidemark_device_memory_bytes", {{"device", "cuda:0"}, {"state", "other"}},
                   static_cast<double>(bytes));
  };
  script.reading("tidemark_device_capacity_bytes", {{"device", "cuda:0"}}, 1024_MiB);
  others_hold(1020_MiB);
  script.refuse(heap, 30_MiB, at(2), "");

  others_hold(20_MiB);
  script.allocate(script.cache(script.model().heaps().front().heap.id, "JAX"), 300_MiB);
  tensor(1, 100_MiB);
  script.refuse(heap, 20_MiB, at(3), "");  // by a limit, as the device has room
  tensor(1, 600_MiB);
  script.refuse(heap, 10_MiB, at(4), "");

  const recording::Report found = exit();
  const auto owners = HasSubstr("The largest owners");
  ASSERT_EQ(found.findings.size(), 3);
  EXPECT_THAT(found.findings[0].advice, ElementsAre(HasSubstr("only 0 B was live, and others"),
                                                    HasSubstr("other processes and libraries 1020 MiB")));
  EXPECT_THAT(found.findings[1].advice, ElementsAre(HasSubstr("100 MiB was live"), owners));
  EXPECT_THAT(found.findings[2].advice,
              ElementsAre(HasSubstr("700 MiB was live"), HasSubstr(": cuda:0 device (JAX) 300 MiB."), owners));
}

TEST_F(Ooms, BlameNoNeighbourForAnOversizedRequest) {
  script.reading("tidemark_device_capacity_bytes", {{"device", "cuda:0"}}, 80_GiB);
  script.reading("tidemark_device_memory_bytes", {{"device", "cuda:0"}, {"state", "other"}}, 11_GiB);
  tensor(1, 5_GiB);
  script.refuse(heap, 200_GiB, at(2), "");
  script.refuse(heap, 78_GiB, at(3), "");
  script.refuse(heap, 70_GiB, at(4), "");
  const recording::Report found = exit();
  const auto pieces = HasSubstr("in smaller pieces");
  const auto owners = HasSubstr("The largest owners");
  ASSERT_EQ(found.findings.size(), 3);
  EXPECT_THAT(found.findings[0].advice, ElementsAre(pieces, owners));
  EXPECT_THAT(found.findings[1].advice, ElementsAre(pieces, owners));
  EXPECT_THAT(found.findings[2].advice, ElementsAre(pieces, HasSubstr("libraries 11.0 GiB"), owners));
}

}  // namespace
}  // namespace tidemark::test
