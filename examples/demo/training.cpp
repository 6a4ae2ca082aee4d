#include "training.hpp"

#include <random>

#include <tidemark/scope.hpp>
#include <tidemark/workspace.hpp>

#include "data_set.hpp"
#include "network.hpp"

namespace demo {

using namespace tidemark::literals;

Training train(tidemark::Runtime& runtime, std::size_t steps,
               const std::function<void(std::size_t step, double loss)>& show) {
  ops::configure(runtime,
                 {.device_timing = ops::DeviceTiming::every_call, .deterministic = true, .scratch_limit = 4_MiB});
  const tidemark::Stream stream = runtime.make_stream("training");
  std::mt19937 random{1};

  const DataSet data{stream, random};
  const Network network{stream, random};
  // It learns its size in the first step. From then on, a step's results and scratch take no allocation.
  const tidemark::Workspace workspace{runtime, "step"};

  Training training{.data_set_bytes = data.bytes()};
  for (std::size_t step = 0; step < steps; ++step) {
    const tidemark::Scope scope{"step"};
    const tidemark::WorkspaceScope cycle = workspace.enter(stream);
    training.last_loss = ops::item<double>(network.train(data.batch(step), stream));  // the step's only wait
    if (step == 0) training.first_loss = training.last_loss;
    show(step + 1, training.last_loss);
  }
  return training;
}

}  // namespace demo
