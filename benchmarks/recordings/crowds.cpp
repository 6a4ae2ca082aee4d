// Works a host device's runtime while it holds many blocks or buffers. For each stage it prints a line of JSON with the
// CPU time of all threads and the peak memory so far. scaling.py runs it at two sizes.

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <ctime>
#include <exception>
#include <functional>
#include <map>
#include <optional>
#include <random>
#include <span>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include <fmt/format.h>
#include <sys/resource.h>

#include "tidemark/devices.hpp"
#include "tidemark/events.hpp"
#include "tidemark/profiler.hpp"
#include "tidemark/recording/source.hpp"
#include "tidemark/runtime.hpp"

namespace tidemark::bench {
namespace {

constexpr std::size_t page = 2_MiB;

void stage(std::string_view name, const std::function<void()>& work) {
  const std::clock_t start = std::clock();
  work();
  const double seconds = static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  fmt::print("{{\"stage\": \"{}\", \"cpu_seconds\": {:.6f}, \"peak_rss_bytes\": {}}}\n", name, seconds,
             usage.ru_maxrss * 1024);
}

std::size_t count_buffers(const recording::Source& source) {
  if (source.status().state == recording::Source::State::finished) throw SystemError{"the viewer was cut off"};
  std::size_t count = 0;
  source.history().latest()->for_each_buffer([&](const recording::BufferRecord& /*buffer*/) { ++count; });
  return count;
}

class Crowd {
 public:
  explicit Crowd(const RuntimeOptions& options = {}) : runtime{make_host_device(128_GiB), options} {}

  std::vector<void*> allocate(std::size_t count, std::size_t bytes, MemoryKind kind = MemoryKind::device) {
    std::vector<void*> blocks(count);
    for (void*& block : blocks) {
      block = runtime.allocate_raw(bytes, stream, {.kind = kind});
      let_recorder_keep_up();
    }
    return blocks;
  }

  void free(std::span<void* const> blocks) {
    for (void* block : blocks) {
      runtime.free_raw(block);
      let_recorder_keep_up();
    }
  }

  void free_every_other(std::span<void* const> blocks) {
    for (std::size_t i = 0; i < blocks.size(); i += 2) runtime.free_raw(blocks[i]);
  }

  /// The stages that look at the heap and leave it as it is.
  void observe(std::size_t buffers = 0) {
    stage("a scrape", [] { metrics_text(); });
    stage("an OOM report", [&] {
      try {
        allocate(1, 256_GiB);
      } catch (const OutOfMemory&) {
        return;
      }
      throw SystemError{"more than the device has was allocated"};
    });
    stage("attaching", [&] {
      const Profiler profiler{{.attach = true}};
      const recording::Source source{profiler.socket_path().value_or("")};
      source.wait_until_ready();
      // Many buffers take several snapshots to arrive.
      while (buffers != 0 && count_buffers(source) < buffers)
        std::this_thread::sleep_for(std::chrono::milliseconds{200});
    });
  }

  Runtime runtime;
  Stream stream = runtime.make_stream();

 private:
  /// Dropped events would make a large recording look cheap.
  void let_recorder_keep_up() {
    if (++calls_ % 50'000 == 0) events::flush();
  }

  std::size_t calls_ = 0;
};

template <class Item>
void shuffle(std::vector<Item>& items) {
  std::ranges::shuffle(items, std::mt19937{1});  // NOLINT(bugprone-random-generator-seed): every run has one order
}

/// For TIDEMARK_RECORD: a heap that fills, and then empties in random order.
void rise_and_fall(std::size_t count) {
  Crowd crowd;
  stage("writing", [&] {
    std::vector<void*> blocks = crowd.allocate(count, 1_KiB);
    shuffle(blocks);
    crowd.free(blocks);
    events::flush();
  });
}

void small_blocks(std::size_t count, MemoryKind kind) {
  Crowd crowd;
  std::vector<void*> blocks;
  stage("allocating", [&] { blocks = crowd.allocate(count, 1_KiB, kind); });
  if (kind == MemoryKind::device) crowd.observe();
  shuffle(blocks);
  stage("freeing half in random order", [&] {
    crowd.free(std::span{blocks}.first(count / 2));
    crowd.allocate(1, page, kind);  // pinned blocks are pending until a miss looks at them
  });
  stage("misses among the holes", [&] { crowd.allocate(count / 1000, 512_KiB, kind); });
  stage("trim", [&] { crowd.runtime.trim(); });
}

void large_blocks(std::size_t count) {
  Crowd crowd{{.limit = count * page}};
  std::vector<void*> blocks;
  stage("allocating", [&] { blocks = crowd.allocate(count, page); });
  stage("freeing every other", [&] { crowd.free_every_other(blocks); });
  stage("misses that move idle pages", [&] { crowd.allocate(count / 16, 2 * page); });
  stage("trim", [&] { crowd.runtime.trim(); });
  stage("misses among the gaps", [&] { crowd.allocate(count / 8, page); });
}

void buffers(std::size_t count) {
  constexpr std::size_t bytes = 1_KiB;
  Crowd crowd{{.limit = count * bytes + page}};
  std::vector<Buffer<std::uint8_t>> all;
  const auto add = [&](std::size_t more) {
    for (std::size_t i = 0; i < more; ++i) {
      all.push_back(crowd.runtime.buffer<std::uint8_t>(bytes));
      const auto access = all.back().overwrite(crowd.stream);
    }
  };
  stage("making", [&] { add(count); });
  crowd.observe(count);
  stage("making more, which spills", [&] { add(count / 10 + page / bytes); });
  shuffle(all);
  stage("destroying in random order", [&] { all.clear(); });
}

}  // namespace
}  // namespace tidemark::bench

int main(int argc, char** argv) try {
  using namespace tidemark;
  const std::map<std::string_view, void (*)(std::size_t)> cases{
      {"small", [](std::size_t count) { bench::small_blocks(count, MemoryKind::device); }},
      {"pinned", [](std::size_t count) { bench::small_blocks(count, MemoryKind::pinned); }},
      {"large", bench::large_blocks},
      {"buffers", bench::buffers},
      {"recorded", bench::rise_and_fall}};
  if (argc != 3 || !cases.contains(argv[1])) {
    throw InvalidInput{"usage: tidemark-crowd-benchmark small|pinned|large|buffers|recorded COUNT"};
  }
  cases.at(argv[1])(std::stoul(argv[2]));
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}
