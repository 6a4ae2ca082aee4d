// The soak: eight threads use everything at once under a tight limit, while scrapers and viewers come and go.
//
// It runs in rounds, each with threads of its own. Between them everything has been released, so whatever the process
// still holds then is its own, and must not grow.

#include <algorithm>
#include <charconv>
#include <chrono>
#include <cstdio>
#include <exception>
#include <optional>
#include <string_view>
#include <thread>
#include <vector>

#include <unistd.h>

#include "tidemark/devices.hpp"
#include "tidemark/ops/settings.hpp"
#include "tidemark/ops/tad.hpp"
#include "tidemark/profiler.hpp"

#include "e2e/soak/accounts.hpp"
#include "e2e/soak/footprint.hpp"
#include "e2e/soak/require.hpp"
#include "e2e/soak/visitors.hpp"
#include "e2e/soak/worker.hpp"
#include "support/http.hpp"
#include "support/process.hpp"

namespace tidemark::soak {
namespace {

using Clock = std::chrono::steady_clock;

constexpr unsigned worker_count = 8;
constexpr std::size_t device_limit = 192_MiB;
/// For each worker in a round, however slow the machine.
constexpr unsigned least_steps = 50;
/// A shorter soak may not meet everything, and is still warming up when it ends.
constexpr std::chrono::seconds long_enough{30};

struct Plan {
  std::string device;
  std::chrono::seconds length;
  unsigned seed;

  bool is_long() const { return length >= long_enough; }
  unsigned rounds() const { return is_long() ? 10 : 2; }
};

/// A new runtime's first small block starts its range of addresses. Stitched blocks have all of the range after the
/// small and large zones, which take five times the limit.
Addresses stitched_zone(Runtime& runtime) {
  constexpr std::size_t other_zones = 5 * device_limit;
  const Allocation first = runtime.allocate(1, runtime.make_stream());
  const std::size_t range = runtime.device().locate(first.data()).value_or(PointerInfo{.bytes_left = 0}).bytes_left;
  require(range > other_zones, "the pool's addresses are not laid out as the soak expects");
  return {reinterpret_cast<std::uintptr_t>(first.data()) + other_zones, range - other_zones};
}

class Soak {
 public:
  Soak(const Plan& plan, Watchdog& watchdog)
      : plan_{plan}, watchdog_{watchdog}, runtime_{{.device = plan.device, .limit = device_limit}} {
    // Each stream keeps this much for cuBLAS.
    ops::configure(runtime_, {.scratch_limit = 1_MiB});
  }

  void run(Watchdog::Task& task) {
    const DeviceInfo& device = runtime_.device().info();
    fmt::print("Soaking {} ({}) for {} s, with {} threads, a limit of {} and seed {}\n\nround{}\n", device.name,
               device.model, plan_.length.count(), worker_count, format_size(device_limit), plan_.seed,
               Footprint::heading());
    const Clock::time_point start = Clock::now();
    std::vector<Footprint> footprints;
    for (unsigned round = 1; round <= plan_.rounds(); ++round) {
      const test::TemporaryFolder folder;
      const std::filesystem::path recording = folder.path() / "soak.tidemark";
      std::optional<Profiler> recorder;
      if (round % 2 == 1) recorder.emplace(ProfilerOptions{.record = recording, .record_limit = 4_MiB});
      work(round, start + Clock::duration{plan_.length} * round / plan_.rounds(), task);
      if (watchdog_.has_failed()) return;

      task.begin("coming to rest");
      ops::purge_tads(runtime_);
      runtime_.trim();
      patterns_.require_no_mismatch();
      audit_at_rest(runtime_);
      if (recorder) {
        recorder.reset();
        if (audit_recording(recording)) tally_.add(Count::whole_recordings);
        tally_.add(Count::recordings);
      }
      fmt::print("{:>5}{}\n", round, footprints.emplace_back(Footprint::measure(runtime_.device())).row());
      std::fflush(stdout);
    }

    task.begin("judging");
    fmt::print("\n");
    tally_.print(runtime_, plan_.is_long());
    if (plan_.is_long()) require_flat(footprints);
    task.begin("closing");
  }

 private:
  /// Runs one round's threads, and audits meanwhile.
  void work(unsigned round, Clock::time_point end, Watchdog::Task& task) {
    // Every other round is short of memory from its first steps on, so that spilling starts at once.
    const Allocation ballast = runtime_.allocate(round % 2 == 0 ? 112_MiB : 0, runtime_.make_stream(), "ballast");
    Commons commons{runtime_, patterns_, tally_, stitched_};
    std::vector<std::jthread> threads;
    const auto start = [&](const std::string& name, auto body) {
      threads.emplace_back([this, name, body](const std::stop_token& stop) {
        watchdog_.run(name, [&](Watchdog::Task& own) { body(own, stop); });
      });
    };
    start("the scraper", [&](Watchdog::Task& own, const std::stop_token& stop) {
      keep_scraping(test::port_of(profiler_.metrics_address().value_or("")), tally_, own, stop);
    });
    start("a viewer", [&](Watchdog::Task& own, const std::stop_token& stop) { viewers_.keep_visiting(own, stop); });
    for (unsigned number = 0; number < worker_count; ++number) {
      start(fmt::format("worker {}", number), [&, number](Watchdog::Task& own, const std::stop_token& stop) {
        const DeviceBinding binding{open_device(plan_.device)};
        Worker worker{commons, number,
                      (std::uint64_t{plan_.seed} << 32) + std::uint64_t{round} * worker_count + number};
        for (unsigned steps = 0; steps < least_steps || !stop.stop_requested(); ++steps) worker.step(own);
        own.begin("finishing");
        worker.finish();
      });
    }

    do {
      task.begin("auditing");
      std::this_thread::sleep_for(std::chrono::milliseconds{20});
      audit(runtime_);
      patterns_.require_no_mismatch();
      tally_.add(Count::audits);
    } while (Clock::now() < end && !watchdog_.has_failed());
    for (std::jthread& thread : threads) thread.request_stop();
    for (std::jthread& thread : threads) {
      task.begin("waiting for a thread to end");
      thread.join();
    }
  }

  const Plan& plan_;
  Watchdog& watchdog_;
  Tally tally_;
  const Profiler profiler_{{.metrics = "127.0.0.1:0", .attach = true}};
  const std::shared_ptr<Device> device_ = open_device(plan_.device);
  const Patterns patterns_{*device_, tally_};  // before the runtime, which waits for its work as it goes
  Runtime runtime_;
  const Addresses stitched_ = stitched_zone(runtime_);
  Viewers viewers_{profiler_.socket_path().value_or(""), tally_};
};

std::optional<unsigned> whole_number(std::string_view text) {
  unsigned number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc{} && end == text.end() ? std::optional{number} : std::nullopt;
}

std::optional<Plan> read_plan(std::span<char* const> words) {
  if (words.size() < 2 || words.size() > 3) return std::nullopt;
  const std::optional<unsigned> seconds = whole_number(words[1]);
  const std::optional<unsigned> seed = words.size() == 3 ? whole_number(words[2]) : 1;
  if (!seconds || *seconds > 1'000'000 || !seed) return std::nullopt;
  return Plan{words[0], std::chrono::seconds{*seconds}, *seed};
}

int soak(const Plan& plan) {
  Watchdog watchdog;
  set_diagnostic_handler([&](std::string_view message) { watchdog.fail(fmt::format("a diagnostic: {}", message)); });
  watchdog.run("the main thread", [&](Watchdog::Task& task) { Soak{plan, watchdog}.run(task); });
  set_diagnostic_handler(nullptr);
  alarm(Watchdog::patience.count());  // the exit may hang too

  std::fflush(stdout);
  if (watchdog.has_failed()) {
    fmt::print(stderr, "\nThe soak FAILED: {}\n", watchdog.failure());
    return 1;
  }
  fmt::print("\nThe soak passed{}.\n", plan.is_long() ? "" : ", but was too short to judge growth");
  return 0;
}

}  // namespace
}  // namespace tidemark::soak

int main(int argc, char** argv) try {
  if (const auto plan = tidemark::soak::read_plan({argv + 1, argv + argc})) return tidemark::soak::soak(*plan);
  std::fputs("usage: soak DEVICE SECONDS [SEED], such as soak cuda 300 or soak host 300\n", stderr);
  return 2;
} catch (const std::exception& error) {
  std::fprintf(stderr, "soak: %s\n", error.what());
  return 1;
}
