// What every op shares: access to its operands, and the checks.

#include <cmath>
#include <thread>

#include <sys/wait.h>
#include <unistd.h>

#include "tidemark/checks.hpp"
#include "tidemark/devices.hpp"
#include "tidemark/ops.hpp"
#include "tidemark/workspace.hpp"

#include "ops/core/buffer_of.hpp"
#include "ops/support/fixture.hpp"

namespace tidemark::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

TIDEMARK_OP_SUITE(OpPath);

TEST_P(OpPath, AnOutputIsFetchedOnlyIfPartOfItIsKept) {
  const Tensor whole = make({{4}, {1, 2, 3, 4}});
  ops::fill(whole, 0, stream());
  EXPECT_EQ(runtime().buffer_stats().uploaded_bytes, 0U);
  const Tensor part = make({{4}, {1, 2, 3, 4}});
  ops::fill(Tensor{buffer_of(part).view(1, 2)}, 0, stream());
  EXPECT_THAT(values_of(part).data, ElementsAre(1, 0, 0, 4));
}

TEST_P(OpPath, AnOutputThatIsAlsoReadIsFetched) {
  const Tensor x = make({{2, 2}, {1, 2, 3, 4}});
  EXPECT_EQ(copies_in([&] { ops::copy(x.transpose(), x, stream()); }), 1U);
  EXPECT_THAT(values_of(x).data, ElementsAre(1, 3, 2, 4));
}

TEST_P(OpPath, SeparatePartsOfOneMatrixNeedNoCopy) {
  const Tensor x = make(random_values({4, 6}, 1));
  EXPECT_EQ(copies_in([&] {
              ops::copy(x.select(1, 0), x.select(1, 5), stream());
              ops::copy(x.slice(1, 0, 3), x.slice(1, 3, 6), stream());
              ops::copy(x.slice(0, 0, 4, 2), x.slice(0, 1, 4, 2), stream());
            }),
            0U);
}

TEST_P(OpPath, ARefusedInputLeavesTheOutputAsItWas) {
  const Tensor out = make({{2}, {1, 2}});
  const Tensor unwritten = ops::make_tensor(runtime(), ElementType::f32, {2}, {.label = "fresh"});
  EXPECT_THAT([&] { ops::copy(unwritten, out, stream()); },
              is_refused("\"fresh\" is read before anything was written"));
  EXPECT_THAT([&] { ops::copy(unwritten.flip(0), unwritten, stream()); }, is_refused("is read before"));
  EXPECT_THAT([&] { ops::fill(out.broadcast_to({3, 2}), 0, stream()); },
              is_refused("fill(tensor: f32[3, 2]): tensor cannot be written, as its strides [0, 1] may reach"));
  EXPECT_THAT(values_of(out).data, ElementsAre(1, 2));
}

TEST_P(OpPath, AnInputThatIsStillOpenLeavesTheOutputAsItWas) {
  const Tensor out = make({{2}, {1, 2}});  // the older buffer is opened first
  const Tensor x = make({{2}, {3, 4}});
  const Access<std::byte> open = buffer_of(x).overwrite_bytes(host);
  EXPECT_THAT([&] { ops::copy(x, out, stream()); }, is_refused("is still open for writing on the host"));
  EXPECT_THAT(values_of(out).data, ElementsAre(1, 2));
}

TEST_P(OpPath, AStagingCopyForAColumnDoesNotSpanItsMatrix) {
  Runtime tight{{.device = GetParam(), .limit = 28_MiB}};
  ops::configure(tight, {.scratch_limit = 1_MiB});
  const Stream on = tight.make_stream();
  for (const ElementType type : {ElementType::f32, ElementType::f16}) {
    const auto width = static_cast<Index>(4_MiB / element_size(type));
    const Tensor column = ops::make_tensor(tight, type, {5, width}, {.zeroed = true}).select(1, 0);
    const Tensor front = column.slice(0, 0, 4);
    const Tensor back = column.slice(0, 1, 5);
    const auto values = [&] { return ops::to_vector<int>(ops::clone(column, on)); };

    ops::copy(ops::constant(std::array{1, 2, 3, 4, 5}, {5}, on), column, on);
    ops::copy(column.flip(0), column, on);
    EXPECT_THAT(values(), ElementsAre(5, 4, 3, 2, 1));
    ops::add(front, back, back, on);
    EXPECT_THAT(values(), ElementsAre(5, 9, 7, 5, 3));
    ops::axpy(-1, front, back, on);
    EXPECT_THAT(values(), ElementsAre(5, 4, -2, -2, -2));
    ops::dnn::add(front, back, {}, on);
    EXPECT_THAT(values(), ElementsAre(5, 9, 2, -4, -4));
    ops::gemv(1, ops::reshape(front, {4, 1}, on), column.slice(0, 2, 3), 0, back, on);
    EXPECT_THAT(values(), ElementsAre(5, 10, 18, 4, -8));
  }
}

TEST_P(OpPath, ResultsAndScratchComeFromTheWorkspace) {
  const Workspace workspace{runtime(), "step"};
  const Tensor x = make(random_values({64, 64}, 1));
  Tensor result;
  std::uint64_t allocations = 0;
  for (int cycle = 0; cycle < 3; ++cycle) {
    const WorkspaceScope scope = workspace.enter(stream());
    allocations = runtime().stats().allocations;
    result = ops::clone(x, stream());
    ops::copy(result.transpose(), result, stream());
  }
  EXPECT_EQ(runtime().stats().allocations, allocations);
  EXPECT_THAT([&] { ops::clone(result, stream()); }, is_refused("\"clone\" is stale"));
}

TEST_P(OpPath, ThreadsThatCrossOverTheSameTensorsNeitherDeadlockNorRace) {
  const Tensor a = make({{3}, {1, 1, 1}});
  const Tensor b = make({{3}, {1, 1, 1}});
  const auto work = [&](const Tensor& from, const Tensor& to, const Stream& on) {
    for (int step = 0; step < 200; ++step) {
      EXPECT_NO_THROW(ops::copy(from, to, on));
      EXPECT_NO_THROW(ops::copy(to.flip(0), to, on));
    }
  };
  {
    const std::jthread first{work, a, b, stream()};
    const std::jthread second{work, b, a, runtime().make_stream()};
    const std::jthread third{work, b, a, stream()};
  }
  EXPECT_THAT(values_of(a).data, ElementsAre(1, 1, 1));
}

TEST_P(OpPath, AStreamGoesOnWorkingAfterItsRuntimeAndThenReturnsEverything) {
  std::weak_ptr<Device> watched;
  {
    const std::shared_ptr<Device> device = make_host_device(64_MiB, 5);
    watched = device;
    const Stream orphan = [&] {
      Runtime brief{device, {}};
      const Stream made = brief.make_stream();
      ops::clone(ops::constant(std::array{1}, {1}, made), made);
      return made;
    }();
    EXPECT_EQ(ops::item<int>(ops::clone(ops::constant(std::array{7}, {1}, orphan), orphan)), 7);
  }
  EXPECT_TRUE(watched.expired());
}

TEST_P(OpPath, ABareStreamIsRefused) {
  EXPECT_THAT([&] { ops::fill(make({{1}, {1}}), 0, runtime().bare_stream(stream().handle())); }, is_refused("bare"));
}

TEST_P(OpPath, AForkedChildIsToldWhy) {
  const Tensor x = make({{1}, {1}});
  ops::fill(x, 2, stream());
  stream().synchronize();
  const pid_t child = fork();
  if (child == 0) {
    try {
      ops::fill(x, 3, stream());
    } catch (const SystemError&) {
      _exit(0);
    }
    _exit(1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST_P(OpPath, TheCallersOwnMemoryIsCheckedUnderTheCallersLine) {
  const Allocation block = runtime().allocate(12, stream(), "mine");
  const Tensor mine = Tensor::wrap(block.data(), ElementType::f32, ops::Layout::dense({3}));
  ops::copy(make({{3}, {1, 2, 3}}), mine.flip(0), stream());
  EXPECT_THAT(values_of(ops::clone(mine, stream())).data, ElementsAre(3, 2, 1));
  EXPECT_THAT([&] { values_of(mine); }, is_refused("clone it first"));
  EXPECT_THAT([&] { ops::fill(mine.with_layout(ops::Layout::dense({4})), 0, stream()); },
              ThrowsMessage<CheckFailed>(HasSubstr("out_of_bounds")));

  std::array pageable{1.0F, 2.0F, 3.0F};
  const Tensor wrong = Tensor::wrap(pageable.data(), ElementType::f32, mine.layout());
  const Tensor out = make({{3}, {4, 5, 6}});
  const std::uint32_t line = __LINE__ + 1;
  EXPECT_THROW(ops::copy(wrong, out, stream()), CheckFailed);
  EXPECT_THAT(locality_report(runtime()), HasSubstr("path_test.cpp:" + std::to_string(line) + ": 1 pageable"));
  EXPECT_THAT(values_of(out).data, ElementsAre(4, 5, 6));
}

TEST_P(OpPath, BuffersAreCheckedOnlyWhenThatIsSwitchedOn) {
  const Tensor x = make({{2}, {1, 2}});
  ops::fill(x, 0, stream());
  EXPECT_THAT(locality_sites(runtime()), testing::IsEmpty());
  set_locality_mode(runtime(), LocalityMode::throw_error);
  ops::copy(x, make({{2}, {1, 2}}, ElementType::f32, Arrangement::gaps), stream());
  EXPECT_EQ(locality_sites(runtime()).at(0).count(Locality::local), 2U);
}

TEST_P(OpPath, NanAndInfAreFoundInOutputsAndResultsButNotInGaps) {
  const Tensor x = make({{4}, {1, std::nan(""), 2, 1e6}});
  EXPECT_NO_THROW(ops::clone(x, stream()));
  set_finite_checks(runtime(), true);
  EXPECT_NO_THROW(ops::fill(x.slice(0, 0, 4, 2), 3, stream()));
  EXPECT_THAT([&] { ops::cast(x, ElementType::f16, stream()); },
              ThrowsMessage<CheckFailed>(HasSubstr("\"cast\" left 1 NaN and 1 Inf in 4 f16 elements")));
  EXPECT_THAT(
      [&] { ops::copy(x.slice(0, 0, 2), x.slice(0, 2, 4), stream()); },
      ThrowsMessage<CheckFailed>(HasSubstr("\"copy\" left 1 NaN and 0 Inf in 2 f32 elements of buffer \"to\"")));
}

TEST_P(OpPath, OperandsThatWereSpilledComeBack) {
  Runtime tight{{.device = GetParam(), .limit = 12_MiB}};
  const Stream on = tight.make_stream();
  Tensors chain{ops::make_tensor(tight, ElementType::f32, {1 << 20})};
  ops::fill(chain[0], 5, on);
  for (std::size_t i = 1; i < 8; ++i) chain.push_back(ops::clone(chain[i / 4], on));
  EXPECT_GT(tight.buffer_stats().spills, 0U);
  for (const Tensor& link : chain) EXPECT_EQ(ops::item<int>(ops::clone(link.select(0, 777), on)), 5);
}

}  // namespace
}  // namespace tidemark::test
