// The choice of a step, and the steps on streams.

#include "e2e/soak/worker.hpp"

#include <algorithm>
#include <cmath>
#include <iterator>

namespace tidemark::soak {

Worker::Worker(Commons& commons, unsigned number, std::uint64_t seed)
    : commons_{commons}, number_{number}, random_{seed} {}

void Worker::step(Watchdog::Task& task) {
  struct Step {
    std::size_t weight;
    const char* name;
    void (Worker::*take)();
  };
  static constexpr std::array steps{
      Step{240, "allocating a block", &Worker::allocate_block},
      Step{10, "allocating over holes", &Worker::allocate_over_holes},
      Step{210, "freeing a block", &Worker::free_block},
      Step{30, "passing a block on", &Worker::pass_block},
      Step{30, "using a block of the host's", &Worker::use_host_block},
      Step{5, "using a bare stream", &Worker::use_bare_stream},
      Step{60, "making a buffer", &Worker::make_buffer},
      Step{30, "dropping a buffer", &Worker::drop_buffer},
      Step{80, "reading a buffer", &Worker::read_buffer},
      Step{50, "writing a buffer", &Worker::write_buffer},
      Step{30, "moving a buffer", &Worker::move_buffer},
      Step{20, "passing a buffer on", &Worker::pass_buffer},
      Step{30, "reading the shared buffer", &Worker::read_shared_buffer},
      Step{40, "in a workspace", &Worker::cycle_workspace},
      Step{30, "adding to a buffer", &Worker::add_to_buffer},
      Step{20, "transposing a buffer", &Worker::transpose_buffer},
      Step{20, "multiplying matrices", &Worker::multiply_matrices},
      Step{15, "replacing a stream", &Worker::replace_stream},
      Step{49, "delaying a stream", &Worker::delay_stream},
      Step{1, "trimming", &Worker::trim},
  };
  const auto* chosen = steps.begin();
  for (std::size_t lot = below(1000); lot >= chosen->weight; ++chosen) lot -= chosen->weight;

  task.begin(chosen->name);
  tally_.add(Count::steps);
  try {
    (this->*chosen->take)();
  } catch (const OutOfMemory&) {
    tally_.add(Count::ooms);
    free_block();
  }
}

void Worker::finish() {
  {
    const std::scoped_lock lock{commons_.mutex};
    std::ranges::move(std::exchange(commons_.passed_blocks, {}), std::back_inserter(blocks_));
    std::ranges::move(std::exchange(commons_.passed_arrays, {}), std::back_inserter(arrays_));
  }
  while (!blocks_.empty()) free_block();
  // On the host, which has room for them all.
  for (const Array& array : std::exchange(arrays_, {})) check(array, host);
}

std::size_t Worker::size_between(std::size_t least, std::size_t most) {
  std::uniform_real_distribution<double> exponent{std::log(least), std::log(most)};
  return static_cast<std::size_t>(std::exp(exponent(random_)) + 3) / 4 * 4;
}

Stream Worker::new_stream() {
  tally_.add(Count::streams);
  return runtime_.make_stream("soak");
}

/// The old one goes with its work still queued, and its blocks outlive it.
void Worker::replace_stream() {
  const Stream fresh = new_stream();
  const Stream old = std::exchange(streams_[below(streams_.size())], fresh);
  for (Block& block : blocks_) {
    if (block.stream.handle() == old.handle()) move_block(block, fresh);
  }
}

void Worker::delay_stream() { patterns_.delay(static_cast<unsigned>(size_between(20, 5000)), any_stream()); }

void Worker::trim() { runtime_.trim(); }

}  // namespace tidemark::soak
