// Two streams take turns with more memory than both could hold at once, and nobody records an event by hand.
// Run it with TIDEMARK_METRICS=9464 to serve its metrics.

#include <algorithm>
#include <cstddef>
#include <exception>
#include <iostream>

#include "tidemark/call_stats.hpp"
#include "tidemark/runtime.hpp"

using namespace tidemark::literals;

namespace {

/// Queues work on a large temporary, and a copy of its first bytes to `result`. It does not wait for either.
void step(tidemark::Runtime& runtime, const tidemark::Stream& stream, std::byte value, tidemark::Allocation& result) {
  static const tidemark::Call call{"step"};
  const tidemark::CallScope scope{call};

  const tidemark::Allocation scratch = runtime.allocate(48_MiB, stream, "scratch");
  runtime.device().fill(scratch.data(), value, scratch.size(), stream.handle());
  runtime.device().copy(result.data(), scratch.data(), result.size(), stream.handle());
}  // Freed here, in stream order: whoever gets the memory next follows the copy.

bool run() {
  tidemark::Runtime runtime{{.limit = 64_MiB}};
  const tidemark::Stream first = runtime.make_stream("first");
  const tidemark::Stream second = runtime.make_stream("second");
  tidemark::Allocation ones = runtime.allocate(4_KiB, first, {.kind = tidemark::MemoryKind::pinned});
  tidemark::Allocation twos = runtime.allocate(4_KiB, second, {.kind = tidemark::MemoryKind::pinned});

  step(runtime, first, std::byte{1}, ones);
  step(runtime, second, std::byte{2}, twos);
  first.synchronize();
  second.synchronize();

  std::cout << "On " << runtime.device().info().name << ", two steps of 48 MiB took "
            << tidemark::format_size(runtime.stats().peak_reserved) << ".\n\n"
            << tidemark::format_call_table(tidemark::call_stats());

  const auto holds = [](const tidemark::Allocation& block, std::byte value) {
    return std::all_of(block.as<std::byte>(), block.as<std::byte>() + block.size(), [&](auto b) { return b == value; });
  };
  return holds(ones, std::byte{1}) && holds(twos, std::byte{2});
}

}  // namespace

int main() {
  try {
    return run() ? 0 : 1;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
