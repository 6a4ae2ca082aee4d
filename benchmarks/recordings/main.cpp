// Opens a recording as the tools do, asks of it what the viewer asks, and prints what each took as JSON.

#include <chrono>
#include <cstdio>
#include <ctime>
#include <exception>
#include <memory>

#include <fmt/format.h>
#include <sys/resource.h>

#include "tidemark/error.hpp"
#include "tidemark/recording/devices.hpp"
#include "tidemark/recording/owners.hpp"
#include "tidemark/recording/source.hpp"

namespace {

using namespace tidemark::recording;

/// About a window's width in pixels.
constexpr std::size_t steps = 1500;

double seconds_for(const auto& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>{std::chrono::steady_clock::now() - start}.count();
}

long peak_rss_bytes() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss * 1024;
}

void measure(const char* file) {
  std::unique_ptr<Source> source;
  const std::clock_t cpu_before = std::clock();
  const double seconds = seconds_for([&] {
    source = std::make_unique<Source>(file);
    source->wait_until_ready();
  });
  const double cpu_seconds = static_cast<double>(std::clock() - cpu_before) / CLOCKS_PER_SEC;
  const long rss_when_open = peak_rss_bytes();

  const History& history = source->history();
  const HeapId heap = main_heap(*history.latest());
  const Interval whole = history.extent();
  const Time middle = whole.begin + ((whole.end - whole.begin) / 2);
  const Interval thousandth{middle, middle + ((whole.end - whole.begin) / 1000)};
  const double seek = seconds_for([&] { history.at(middle); });
  const double curve = seconds_for([&] { history.memory(heap, whole, steps); });
  const double zoomed = seconds_for([&] { history.memory(heap, thousandth, steps); });

  fmt::print(R"({{"events": {}, "truncated": {}, "seconds": {:.4f}, "cpu_seconds": {:.4f}, "peak_rss_bytes": {}, )"
             R"("seek_seconds": {:.4f}, "curve_seconds": {:.4f}, "zoomed_curve_seconds": {:.4f}, )"
             R"("peak_rss_bytes_after_queries": {}}})"
             "\n",
             history.event_count(), source->status().truncated, seconds, cpu_seconds, rss_when_open, seek, curve,
             zoomed, peak_rss_bytes());
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2) throw tidemark::InvalidInput{"usage: tidemark-recording-benchmark FILE"};
  measure(argv[1]);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}
