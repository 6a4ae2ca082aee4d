#include <chrono>
#include <cstdio>
#include <exception>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include "tidemark/error.hpp"
#include "tidemark/error_message.hpp"

#include "cli/run/child.hpp"
#include "cli/run/earlier_recordings.hpp"
#include "cli/run/idle_recordings.hpp"
#include "cli/run/kept_recordings.hpp"
#include "cli/run/process_registry.hpp"
#include "cli/run/summary_collector.hpp"
#include "cli/run/summary_page.hpp"
#include "cli/subcommands.hpp"
#include "metrics/server.hpp"

namespace tidemark::launcher {
namespace {

/// A standard stream may be closed, and what is meant for it must not go to whatever is opened next. The command still
/// finds it closed.
void fill_closed_streams() {
  int number = 0;
  do {
    number = open("/dev/null", O_RDWR | O_CLOEXEC);
  } while (number >= 0 && number <= STDERR_FILENO);
  close(number);
}

/// Returns false if the user interrupts the wait.
bool await_reading(SummaryCollector& collector) {
  if (collector.wait_for(std::chrono::seconds{2})) return true;
  BlockedSignals::take_any_of({SIGINT});  // the Ctrl-C that ended the command may have come twice
  diagnose("reading the recordings; Ctrl-C skips the summary");
  while (!BlockedSignals::take_any_of({SIGINT, SIGTERM, SIGHUP, SIGQUIT})) {
    if (collector.wait_for(std::chrono::milliseconds{50})) return true;
  }
  return false;
}

/// Returns the command's wait status.
int watch(const command::RunArguments& arguments) {
  const Plan plan{arguments};
  const BlockedSignals signals;
  EarlierRecordings earlier{plan.record};
  const RunFolder folder;
  SummaryCollector collector{folder, earlier};
  const auto registry = std::make_shared<ProcessRegistry>(
      folder, [&](run::Handshake process, bool has_ended) { collector.add(std::move(process), has_ended); });
  std::optional<Server> server;
  if (plan.metrics) {
    server.emplace(*plan.metrics, registry);
    if (plan.metrics->port == 0) diagnose(fmt::format("metrics are at http://{}/metrics", server->address().text()));
  }
  for (const std::string& notice : plan.notices) diagnose(notice);

  const int status = Child{arguments.command, plan.environment(folder.path()), signals}.wait();

  // From here on, no failure may replace the command's exit status.
  try {
    registry->close();
    if (!await_reading(collector)) {
      folder.remove();
      earlier.announce();
      _exit(exit_like(status));
    }
    RunSummary summary = collector.summary();
    if (plan.record) {
      drop_idle_recordings(summary, *plan.record, earlier);
    } else {
      keep_recordings(summary, folder);
    }
    summary_page(summary, plan).print(stderr);
  } catch (const std::exception& error) {
    diagnose(std::string{"there is no summary: "} + error_message(error));
  }
  return status;
}

}  // namespace
}  // namespace tidemark::launcher

namespace tidemark::command {

ExitStatus run_launcher(const RunArguments& arguments) {
  launcher::fill_closed_streams();
  try {
    return static_cast<ExitStatus>(launcher::exit_like(launcher::watch(arguments)));
  } catch (const launcher::CannotStart& error) {
    std::fprintf(stderr, "tidemark run: %s\n", error.what());
    return static_cast<ExitStatus>(error.status);
  }
}

}  // namespace tidemark::command
