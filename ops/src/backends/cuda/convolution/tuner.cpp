#include "backends/cuda/convolution/tuner.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>
#include <optional>
#include <vector>

#include "tidemark/error.hpp"

namespace tidemark::ops::convolution {
namespace {

using namespace std::chrono_literals;
using Seconds = std::chrono::duration<double>;

const Label tuning_label{"convolution tuning"};

constexpr auto longest_wait_for_stream = 2s;
/// A heat runs an algorithm for about this long, back to back, so that it counts the host's time if that is the longer.
constexpr Seconds heat_length = 400us;
constexpr double most_runs_in_heat = 20;
/// After each heat, those that take more than so many times the best time drop out.
constexpr std::array cuts{1.6, 1.15, 1.05, 1.0};

class Stopwatch {
 public:
  explicit Stopwatch(Queue& queue) : device_{queue.device()}, stream_{queue.handle()} {}

  bool stream_drains() const {
    device_.record(stop_.handle, stream_);
    return device_.synchronize_within(stop_.handle, longest_wait_for_stream);
  }

  Seconds time_per_run(const Algorithm& algorithm, const Operands& operands, int runs) const {
    // The first run is not timed. It loads the kernels, and keeps the device busy while the host queues the next.
    algorithm.run(operands);
    device_.record(start_.handle, stream_);
    for (int run = 0; run < runs; ++run) algorithm.run(operands);
    device_.record(stop_.handle, stream_);
    device_.synchronize(stop_.handle);
    return device_.elapsed(start_.handle, stop_.handle) / runs;
  }

 private:
  struct Event {
    explicit Event(Device& owner) : device{owner}, handle{owner.create_timing_event()} {}
    Event(const Event&) = delete;
    Event& operator=(const Event&) = delete;
    ~Event() { device.destroy_event(handle); }

    Device& device;
    EventHandle handle;
  };

  Device& device_;
  StreamHandle stream_;
  Event start_{device_};
  Event stop_{device_};
};

/// With a bias of NaNs, y holds nothing else, unless the relu has made them zeros.
bool hides_nan(const Algorithm& algorithm, const Problem& problem, Operands operands, const void* nans, Queue& queue) {
  operands.bias = nans;
  algorithm.run(operands);
  std::uint64_t first = 0;
  queue.device().copy(&first, operands.y, element_size(problem.type), queue.handle());
  queue.device().synchronize(queue.handle());
  return first == 0;
}

struct Entrant {
  const Algorithm* algorithm;
  Seconds time;  ///< its best so far, as a disturbance only ever adds time
};

}  // namespace

const Algorithm* fastest(const Algorithms& algorithms, const Problem& problem, Operands operands, Queue& queue) {
  const Stopwatch stopwatch{queue};
  if (!stopwatch.stream_drains()) return nullptr;

  ScratchLayout layout;
  const std::size_t bias_bytes = problem.epilogue ? problem.bytes({problem.y[1]}) : 0;
  layout.add(bias_bytes);
  const std::size_t bytes =
      layout.bytes() + std::ranges::max_element(algorithms, {}, &Algorithm::scratch_bytes)->scratch_bytes;
  // Not from the thread's workspace, which would grow to hold it for good.
  std::optional<Access<std::byte>> memory;
  try {
    if (bytes > 0) operands.scratch = memory.emplace(queue.keep(bytes, tuning_label)).data();
  } catch (const OutOfMemory&) {
    return nullptr;
  }
  void* const nans = operands.scratch;
  if (bias_bytes > 0) queue.device().fill(nans, std::byte{0xff}, bias_bytes, queue.handle());
  operands.scratch = layout.rest().in(operands);

  std::vector<Entrant> field;
  for (const Algorithm& algorithm : algorithms) {
    try {
      if (algorithm.may_hide_nan && hides_nan(algorithm, problem, operands, nans, queue)) continue;
      field.push_back({&algorithm, stopwatch.time_per_run(algorithm, operands, 2)});
    } catch (const DriverShutDown&) {
      throw;
    } catch (const SystemError&) {  // NOLINT(bugprone-empty-catch): a library may refuse to run a plan that it has made
    }
  }
  if (field.empty()) return nullptr;

  for (const double cut : cuts) {
    const Seconds best = std::ranges::min(field, {}, &Entrant::time).time;
    std::erase_if(field, [&](const Entrant& entrant) { return entrant.time > best * cut; });
    if (field.size() == 1) break;
    const auto runs = static_cast<int>(std::clamp(heat_length / std::max<Seconds>(best, 1us), 1.0, most_runs_in_heat));
    for (Entrant& entrant : field) {
      entrant.time = std::min(entrant.time, stopwatch.time_per_run(*entrant.algorithm, operands, runs));
    }
  }
  return field.front().algorithm;
}

}  // namespace tidemark::ops::convolution
