// Four faults, for `tidemark report` and `tidemark view` to find:
//
//   TIDEMARK_RECORD=faults.tidemark planted_faults_example && tidemark report faults.tidemark

#include <exception>
#include <iostream>
#include <vector>

#include "tidemark/checks.hpp"
#include "tidemark/ops/convert.hpp"
#include "tidemark/runtime.hpp"
#include "tidemark/scope.hpp"

namespace {

namespace ops = tidemark::ops;
using namespace tidemark::literals;

constexpr ops::Index count = 1 << 20;

void train(tidemark::Runtime& runtime, const tidemark::Stream& stream) {
  auto scores = runtime.buffer<float>(count, {.label = "scores", .zeroed = true});
  for (int step = 0; step < 8; ++step) {
    const tidemark::Scope scope{"step"};
    const tidemark::Allocation activations = runtime.allocate(24_MiB, stream, "activations");
    void* const history = runtime.allocate_raw(2_MiB, stream, {.label = "history"});  // fault: leak
    if (step == 0) runtime.free_raw(history);

    ops::fill(ops::Tensor{scores}.slice(0, 1, count), step, stream);
    scores.write(tidemark::host)[0] += 1;  // fault: bounce
  }
}

void evaluate(tidemark::Runtime& runtime, const tidemark::Stream& stream) {
  const tidemark::Scope scope{"evaluate"};
  std::vector<float> labels(count);
  const auto tensor = ops::Tensor::wrap(labels.data(), tidemark::ElementType::f32, {{count}, {1}});
  try {
    ops::fill(tensor, 0, stream);  // fault: pageable
  } catch (const tidemark::CheckFailed& failure) {
    std::cout << failure.what() << '\n';
  }

  try {
    const tidemark::Allocation logits = runtime.allocate(192_MiB, stream, "logits");  // fault: oom
  } catch (const tidemark::OutOfMemory& failure) {
    std::cout << failure.what() << '\n';
  }
}

}  // namespace

int main() {
  try {
    tidemark::Runtime runtime{{.limit = 256_MiB}};
    const tidemark::Stream stream = runtime.make_stream("compute");
    const tidemark::Allocation weights = runtime.allocate(64_MiB, stream, "weights");
    train(runtime, stream);
    evaluate(runtime, stream);
    return 0;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
