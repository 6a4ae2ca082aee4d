// Exits with work in flight and with owners in every kind of storage, some of which outlive their runtime.

#include <optional>
#include <thread>

#include "tidemark/runtime.hpp"

using namespace tidemark::literals;

namespace {

// Made before the runtime, so destroyed after it and after the driver's own exit handlers.
tidemark::Allocation outlives_everything;
tidemark::Allocation pinned;
std::optional<tidemark::Stream> stream;

tidemark::Allocation busy(tidemark::Runtime& runtime, std::size_t bytes, const tidemark::Stream& on) {
  tidemark::Allocation block = runtime.allocate(bytes, on);
  runtime.device().fill(block.data(), std::byte{1}, bytes, on.handle());
  return block;
}

}  // namespace

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): the test reports it
  if (argc != 2) return 2;
  static tidemark::Runtime runtime{{.device = argv[1], .limit = 64_MiB}};
  outlives_everything = busy(runtime, 4_MiB, stream.emplace(runtime.make_stream()));
  pinned = runtime.allocate(4_KiB, runtime.make_stream(), {.kind = tidemark::MemoryKind::pinned});

  const auto own_per_thread = [] {
    thread_local const tidemark::Stream own = runtime.make_stream();
    thread_local const tidemark::Allocation block = busy(runtime, 4_KiB, own);
  };
  std::thread{own_per_thread}.join();
  own_per_thread();
}
