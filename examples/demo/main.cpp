// `tidemark demo`: its command line and its output. The work is in training.cpp and fit.cpp, which use only the public
// API, and are the place to start copying. mistakes.cpp shows what not to copy.

#include <algorithm>
#include <cstdio>
#include <string>

#include <fmt/format.h>
#include <nlohmann/json.hpp>
#include <tidemark/call_stats.hpp>
#include <tidemark/checks.hpp>
#include <tidemark/ops/settings.hpp>

#include "fit.hpp"
#include "mistakes.hpp"
#include "tools/command/session.hpp"
#include "training.hpp"

namespace demo {
namespace {

using tidemark::format_count;
using tidemark::format_size;
using tidemark::command::Flags;

constexpr tidemark::command::Usage usage{
    .name = "tidemark demo",
    .summary =
        "Train a small convolutional network on generated images, fit a polynomial by QR, and make three "
        "harmless mistakes for the viewer to find.",
    .rounds = {"--steps", "How many batches to train on; by default 300"},
    .default_rounds = 300,
    .attach = true};

struct Outcome {
  std::size_t steps = 0;
  Training training;
  Fit fit;
};

std::string as_json(const Outcome& outcome, const tidemark::Runtime& runtime) {
  const tidemark::PoolStats pool = runtime.stats();
  const nlohmann::ordered_json json{{"device", runtime.device().info().name},
                                    {"device_model", runtime.device().info().model},
                                    {"steps", outcome.steps},
                                    {"loss_first", outcome.training.first_loss},
                                    {"loss_last", outcome.training.last_loss},
                                    {"fit_error", outcome.fit.worst_error},
                                    {"data_set_bytes", outcome.training.data_set_bytes},
                                    {"peak_live_bytes", pool.peak_requested},
                                    {"peak_reserved_bytes", pool.peak_reserved},
                                    {"limit_bytes", pool.limit},
                                    {"spilled_bytes", runtime.buffer_stats().spilled_bytes}};
  return json.dump(2) + '\n';
}

std::string as_text(const Outcome& outcome, const tidemark::Runtime& runtime) {
  const tidemark::DeviceInfo& device = runtime.device().info();
  const tidemark::PoolStats pool = runtime.stats();
  const tidemark::BufferStats buffers = runtime.buffer_stats();
  const auto& [steps, training, fit] = outcome;

  std::string text = fmt::format("\nDevice      {}, {}\n", device.name, device.model);
  text += fmt::format("Loss        from {:.4f} to {:.4f} in {} step{}\n", training.first_loss, training.last_loss,
                      format_count(steps), steps == 1 ? "" : "s");
  text += fmt::format("Fit         every coefficient within {:.4f}, from {} noisy points\n", fit.worst_error,
                      format_count(fit.points));
  text += fmt::format("Memory      {} reserved at peak, under a limit of {}; the data set is {}\n",
                      format_size(pool.peak_reserved), format_size(pool.limit), format_size(training.data_set_bytes));
  text +=
      fmt::format("Spilled     {} in {} buffers\n", format_size(buffers.spilled_bytes), format_count(buffers.spills));
  text += "Mistakes    on purpose, for the viewer to find: a bouncing buffer, a pageable pointer and an OOM\n";
  text += "\nTime on the device\n" + tidemark::format_call_table(tidemark::ops::stats(runtime).device_times);
  return text + "\nTime on the host\n" + tidemark::format_call_table(tidemark::call_stats());
}

std::string run(const Flags& flags) {
  tidemark::command::Session session{flags};
  tidemark::Runtime& runtime = session.runtime();
  // Every op then checks where its operands are, and counts the verdicts for the viewer's Locality screen.
  tidemark::set_locality_mode(runtime, tidemark::LocalityMode::count);
  Outcome outcome{.steps = flags.rounds};

  const auto show = [&](std::size_t step, double loss) {
    const std::size_t period = std::max<std::size_t>(outcome.steps / 10, 1);
    if (step != 1 && step % period != 0) return;
    fmt::print(stderr, "step {:>{}} of {}  loss {:.4f}\n", step, fmt::formatted_size("{}", outcome.steps),
               outcome.steps, loss);
  };
  session.run([&] {
    fmt::print(stderr, "Generating images and training on {}\n", runtime.device().info().name);
    outcome.training = train(runtime, outcome.steps, show);
    outcome.fit = fit_polynomial(runtime);
    make_mistakes(runtime);
  });
  return flags.json ? as_json(outcome, runtime) : as_text(outcome, runtime);
}

}  // namespace
}  // namespace demo

int main(int argc, char** argv) { return tidemark::command::main(argc, argv, demo::usage, demo::run); }
