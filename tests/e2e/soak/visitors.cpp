#include "e2e/soak/visitors.hpp"

#include <chrono>
#include <csignal>
#include <filesystem>
#include <thread>

#include "e2e/soak/accounts.hpp"
#include "e2e/soak/require.hpp"
#include "support/http.hpp"
#include "support/process.hpp"

namespace tidemark::soak {

using namespace std::chrono_literals;

void keep_scraping(std::uint16_t port, Tally& tally, Watchdog::Task& task, const std::stop_token& stop) {
  do {
    task.begin("scraping");
    const std::optional<std::string> text = test::http_get(port, "/metrics");
    require(text.has_value(), "there is no answer");
    audit_scrape(text.value_or(""));
    tally.add(Count::scrapes);
    std::this_thread::sleep_for(100ms);
  } while (!stop.stop_requested());
}

void Viewers::keep_visiting(Watchdog::Task& task, const std::stop_token& stop) {
  do {
    task.begin("attaching");
    const unsigned visit = visits_++;
    if (visit % 3 == 0) {
      look(visit % 12 == 9 && std::filesystem::exists(test::prefix() / "bin/tidemark-view"));
    } else {
      die(visit % 3 == 2);
    }
    // Events stop while nobody watches, and the next viewer starts from a snapshot.
    std::this_thread::sleep_for(100ms);
  } while (!stop.stop_requested());
}

void Viewers::look(bool in_pictures) {
  const test::TemporaryFolder folder;
  const std::string command = test::prefix() / "bin/tidemark";
  const test::Outcome outcome = in_pictures
                                    ? test::run({command, "view", socket_, "--screenshot", folder.path() / "soak.png"})
                                    : test::run({command, "top", socket_, "--once"});
  require(outcome.status == 0 && outcome.err.empty(), "it ended with status {}: {}", outcome.status, outcome.err);
  tally_.add(Count::viewers_finished);
}

void Viewers::die(bool stopped_first) {
  test::Process viewer{{test::prefix() / "bin/tidemark", "top", socket_, "--interval", "0.05"}};
  // Its first frame shows that it has attached.
  while (viewer.out_so_far().empty() && viewer.err_so_far().empty()) std::this_thread::sleep_for(10ms);
  if (stopped_first) viewer.send(SIGSTOP);
  std::this_thread::sleep_for(visits_ % 8 * 100ms);
  viewer.send(SIGKILL);
  const test::Outcome outcome = viewer.wait();
  require(outcome.status == 128 + SIGKILL && outcome.err.empty(), "it ended with status {}: {}", outcome.status,
          outcome.err);
  tally_.add(stopped_first ? Count::viewers_stopped : Count::viewers_killed);
}

}  // namespace tidemark::soak
