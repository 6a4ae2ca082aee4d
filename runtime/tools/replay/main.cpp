#include <optional>
#include <string>
#include <utility>

#include <fmt/format.h>

#include "tidemark/error.hpp"
#include "tidemark/output_file.hpp"

#include "tools/command/session.hpp"
#include "tools/replay/player.hpp"
#include "tools/replay/progress.hpp"
#include "tools/replay/report.hpp"
#include "tools/replay/snapshot_trace.hpp"
#include "tools/replay/trace.hpp"

namespace tidemark::replay {
namespace {

constexpr command::Usage usage{
    .name = "tidemark replay",
    .summary = "Send a log of allocations through Tidemark's allocator, and report its footprint and speed.",
    .input = {"TRACE", "An RMM allocation log, .csv or .csv.zst; or a PyTorch memory snapshot"},
    .rounds = {"--passes", "How many times to replay it; by default once"},
    .default_rounds = 1};

Trace read_with_progress(const std::string& path) {
  if (is_recording(path))
    throw InvalidInput{path + ": this is a recording. Make a trace of it with: tidemark export FILE -o trace.csv"};
  if (std::optional<Trace> snapshot = read_snapshot_trace(path)) return std::move(*snapshot);
  Progress progress;
  const auto show = [&progress](std::uint32_t lines) {
    if (progress.is_due()) progress.show(fmt::format("Reading the trace: {} lines", format_count(lines)));
  };
  return read_trace(path, {.on_progress = show});
}

Report measure(const command::Flags& flags) {
  // The options come before the trace, which can take a while to read.
  command::Session session{flags};
  Runtime& runtime = session.runtime();
  Trace trace = read_with_progress(flags.input);
  Player player{runtime, trace, {.trace_name = flags.input, .passes = flags.rounds}};
  PassCost last_pass;
  session.run([&] { last_pass = player.play(); });

  return {.trace_name = flags.input,
          .trace = std::move(trace),
          .device = runtime.device().info(),
          .passes = flags.rounds,
          .last_pass = last_pass,
          .pool = runtime.stats(),
          .calls = call_stats()};
}

std::string run(const command::Flags& flags) {
  Report report = measure(flags);
  if (!report.trace.refused.empty()) {
    // A runtime of its own, after the session, keeps these requests out of the figures, the metrics and the recording.
    Runtime runtime{{.device = report.device.name, .limit = report.pool.limit}};
    report.fits = Player{runtime, report.trace, {.trace_name = flags.input}}.try_refused_requests();
  }
  return flags.json ? format_json(report) : format_summary(report);
}

}  // namespace
}  // namespace tidemark::replay

int main(int argc, char** argv) {
  return tidemark::command::main(argc, argv, tidemark::replay::usage, tidemark::replay::run);
}
