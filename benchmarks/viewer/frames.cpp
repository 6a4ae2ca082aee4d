// What a frame of the viewer costs with a thousand live blocks and with a million, on every screen, while the user or
// the program keeps it busy. A frame is all that the drawing thread does before the GPU takes over.

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <ctime>
#include <deque>
#include <filesystem>
#include <random>
#include <thread>

#include <fmt/format.h>

#include "app/offscreen.hpp"
#include "profiler/recording/script.hpp"

namespace tidemark::viewer {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr int frames = 90;
constexpr auto frame_period = 16'667us;
constexpr double bar = 3;

/// A program that keeps a number of blocks live, of 200 sites and many sizes, and replaces the oldest as it runs.
class Program {
 public:
  explicit Program(std::size_t blocks) {
    for (std::uint32_t site = 0; site < 200; ++site) {
      origins_.push_back(script_.origin({.label = fmt::format("tensor {}", site % 23),
                                         .file = "model.cpp",
                                         .line = site + 1,
                                         .scopes = fmt::format("step/layer {}", site % 12),
                                         .stream = site % 5 == 0 ? "copy" : "compute"}));
    }
    while (live_.size() < blocks) allocate();
    for (int step = 0; step < 20; ++step) run_step();
  }

  void run_step() {
    for (int block = 0; block < 500; ++block) {
      script_.free(live_.front());
      live_.pop_front();
      allocate();
    }
    script_.activity(recording::Activity::Kind::op, "matmul", 40ms);
    publish(static_cast<double>(++steps_));
    const std::vector<recording::Chunk>& chunks = script_.chunks();
    for (; appended_ < chunks.size(); ++appended_) history_->append(chunks[appended_]);
  }

  Feed feed(Source::State state) const {
    return {"benchmark", state == Source::State::finished, history_, [state] { return Source::Status{state}; }};
  }

 private:
  void allocate() {
    live_.push_back(script_.allocate(heap_, 512U << random_() % 8, origins_[random_() % origins_.size()]));
  }

  void publish(double steps) {
    for (const char* name : {"allocate", "free", "matmul", "upload"}) {
      script_.reading("tidemark_calls_total", {{"call", name}}, 500 * steps);
      script_.reading("tidemark_cache_hits_total", {{"cache", name}, {"device", "cuda:0"}}, 490 * steps);
      script_.reading("tidemark_cache_misses_total", {{"cache", name}, {"device", "cuda:0"}}, 10 * steps);
    }
    script_.locality(origins_[steps_ % 10], "local", true);
  }

  test::Script script_;
  HeapId heap_ = script_.heap();
  std::vector<recording::OriginId> origins_;
  std::deque<std::uint64_t> live_;
  std::mt19937 random_{1};
  std::size_t steps_ = 0;
  std::size_t appended_ = 0;
  std::shared_ptr<History> history_ = std::make_shared<History>();
};

struct Doing {
  const char* name;
  bool live = false;
  bool on_every_screen = true;  ///< or else only on the allocations
  void (*act)(Scene& scene, int frame) = [](Scene&, int) {};
};

void sort_again(Scene& /*scene*/, int frame) {
  if (frame % 6 == 0) ImGui::GetIO().AddInputCharacter('s');
}

void zoom_again(Scene& /*scene*/, int frame) {
  if (frame % 6 == 0) ImGui::GetIO().AddInputCharacter(frame % 60 < 30 ? '+' : '-');
}

void seek_again(Scene& scene, int frame) {
  scene.navigator.move_cursor(scene.navigator.extent().end - 7ms * frame);  // while all the blocks are live
}

void filter_again(Scene& scene, int frame) { scene.filter.text = fmt::format("tensor {}", frame / 6 % 10); }

constexpr std::array doings{
    Doing{"nothing"},
    Doing{"live", true},
    Doing{"seeking", false, true, seek_again},
    Doing{"zooming", false, true, zoom_again},
    Doing{"sorting", false, false, sort_again},
    Doing{"filtering", false, false, filter_again},
};

/// In seconds.
struct Cost {
  double cpu = 0;      ///< the mean
  double elapsed = 0;  ///< the mean, which has any waiting as well
  double first = 0;    ///< from opening until the screen is complete
};

double thread_seconds() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) * 1e-9;
}

double seconds_since(Clock::time_point start) { return std::chrono::duration<double>{Clock::now() - start}.count(); }

Cost measure(Program& program, ScreenId screen, const Doing& doing) {
  const std::filesystem::path prefix = std::filesystem::canonical("/proc/self/exe").parent_path() / "../..";
  Offscreen viewer{prefix, {}};
  const Clock::time_point opened = Clock::now();
  Scene& scene = viewer.application().open(program.feed(doing.live ? Source::State::live : Source::State::finished));
  scene.screen = screen;
  scene.go_to({NamedTime::Kind::end});
  viewer.settle();
  Cost cost{.first = seconds_since(opened)};

  const std::jthread running{[&](const std::stop_token& stop) {
    for (; doing.live && !stop.stop_requested(); std::this_thread::sleep_for(50ms)) program.run_step();
  }};
  for (int frame = 0; frame < frames; ++frame) {
    doing.act(scene, frame);
    const Clock::time_point start = Clock::now();
    const double cpu_before = thread_seconds();
    viewer.frame(std::chrono::duration<double>{frame_period}.count());
    cost.cpu += (thread_seconds() - cpu_before) / frames;
    cost.elapsed += seconds_since(start) / frames;
    std::this_thread::sleep_until(start + frame_period);
  }
  return cost;
}

int run() {
  Program few{1'000};
  Program many{1'000'000};
  fmt::print("The mean of {} frames of 1440x900 at 60 Hz, with 1,000 live blocks and with 1,000,000.\n\n", frames);
  constexpr auto row = "{:<13}{:<11}{:>10}{:>10}{:>7}{:>13}{:>10}{:>7}{:>15}\n";
  fmt::print(row, "screen", "doing", "CPU: 1k", "1M", "ratio", "elapsed: 1k", "1M", "ratio", "first shown 1M");

  const auto times = [](double ratio) { return fmt::format("{:.2f}", ratio); };
  double worst = 0;
  for (const ScreenInfo& screen : screen_infos) {
    for (const Doing& doing : doings) {
      if (!doing.on_every_screen && screen.id != ScreenId::allocations) continue;
      const Cost small = measure(few, screen.id, doing);
      const Cost large = measure(many, screen.id, doing);
      worst = std::max(worst, large.cpu / small.cpu);
      fmt::print(row, screen.name, doing.name, format_seconds(small.cpu), format_seconds(large.cpu),
                 times(large.cpu / small.cpu), format_seconds(small.elapsed), format_seconds(large.elapsed),
                 times(large.elapsed / small.elapsed), format_seconds(large.first));
      std::fflush(stdout);
    }
  }
  fmt::print("\nThe worst ratio of CPU time is {:.2f}. The bar is {}.\n", worst, bar);
  return worst <= bar ? 0 : 1;
}

}  // namespace
}  // namespace tidemark::viewer

int main() {
  try {
    return tidemark::viewer::run();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
