#include "mistakes.hpp"

#include <vector>

#include <tidemark/checks.hpp>
#include <tidemark/ops.hpp>
#include <tidemark/scope.hpp>

namespace demo {
namespace {

namespace ops = tidemark::ops;

constexpr ops::Index count = 1 << 18;

template <class Exception, class Mistake>
void expect_refusal(Mistake mistake) {
  try {
    mistake();
  } catch (const Exception&) {
    return;
  }
  throw tidemark::Error{"the runtime allowed a mistake that it should have refused"};
}

/// Changing one element on the host downloads the whole buffer, and the next op uploads it again.
void bounce(tidemark::Buffer<float>& scores, const tidemark::Stream& stream) {
  for (int round = 0; round < 10; ++round) {
    ops::scal(0.5, ops::Tensor{scores}, stream);
    scores.write(tidemark::host)[0] += 1;
  }
}

/// A kernel cannot reach a std::vector's memory, so the op refuses to launch one.
void pass_host_memory(const tidemark::Stream& stream) {
  std::vector<float> values(count);
  const auto tensor = ops::Tensor::wrap(values.data(), tidemark::ElementType::f32, ops::Layout::dense({count}));
  expect_refusal<tidemark::CheckFailed>([&] { ops::fill(tensor, 0, stream); });
}

/// The runtime refuses this without asking the driver, and stays usable.
void exceed_the_limit(tidemark::Runtime& runtime, const tidemark::Stream& stream) {
  const std::size_t bytes = 2 * runtime.stats().limit;
  expect_refusal<tidemark::OutOfMemory>([&] { return runtime.allocate(bytes, stream, "huge batch"); });
}

}  // namespace

void make_mistakes(tidemark::Runtime& runtime) {
  const tidemark::Scope scope{"mistakes"};
  const tidemark::Stream stream = runtime.make_stream("mistakes");
  auto scores = runtime.buffer<float>(count, {.label = "scores", .zeroed = true});
  bounce(scores, stream);
  pass_host_memory(stream);
  exceed_the_limit(runtime, stream);
}

}  // namespace demo
