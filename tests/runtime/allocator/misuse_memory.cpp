// Makes one mistake with a block on the GPU, or none, for compute-sanitizer to find.
//
//   misuse_memory none|overrun|underrun|use-after-free device|managed|pinned

#include <cstdio>
#include <string_view>

#include "tidemark/cuda.hpp"
#include "tidemark/runtime.hpp"

#include "runtime/allocator/kernels.hpp"

namespace tidemark::test {
namespace {

constexpr std::size_t block_bytes = 1_KiB;  // a whole number of grains, so that only a red zone parts it from the next

void write(void* start, std::size_t bytes, const Stream& stream) {
  launch_write_pattern(start, bytes, 1, native(stream));
}

/// What is right, but would look wrong to a checker that took a free to end all use.
void use_after_free_rightly(Runtime& runtime, const Stream& stream, MemoryKind kind) {
  launch_delay(100'000, native(stream));
  write(runtime.allocate(block_bytes, stream, {.kind = kind}).data(), block_bytes, stream);
  const Stream other = runtime.make_stream();
  write(runtime.allocate(block_bytes, other, {.kind = kind}).data(), block_bytes, other);

  const GraphMemory memory = runtime.make_graph_memory();
  cudaGraph_t graph = nullptr;
  {
    const CaptureScope scope = memory.capture(stream);
    cudaStreamBeginCapture(native(stream), cudaStreamCaptureModeGlobal);
    for (const std::size_t bytes : {block_bytes, 3 * block_bytes})
      write(runtime.allocate(bytes, stream).data(), bytes, stream);
    cudaStreamEndCapture(native(stream), &graph);
  }
  cudaGraphExec_t launchable = nullptr;
  cudaGraphInstantiate(&launchable, graph);
  cudaGraphLaunch(launchable, native(stream));
  stream.synchronize();
  cudaGraphExecDestroy(launchable);
  cudaGraphDestroy(graph);
}

void misuse(std::string_view mistake, MemoryKind kind) {
  Runtime runtime{{.device = "cuda:0"}};
  const Stream stream = runtime.make_stream();
  const auto allocate = [&] { return runtime.allocate(block_bytes, stream, {.kind = kind}); };
  const Allocation before = allocate();
  Allocation block = allocate();
  const Allocation after = allocate();
  char* const start = block.as<char>();
  write(start, block_bytes, stream);

  if (mistake == "overrun") write(start + block_bytes, 4, stream);
  if (mistake == "underrun") write(start - 4, 4, stream);
  if (mistake == "use-after-free") {
    block.reset();
    stream.synchronize();
    block = allocate();
    write(start, 4, stream);
  }
  if (mistake == "none") use_after_free_rightly(runtime, stream, kind);
  stream.synchronize();
}

}  // namespace
}  // namespace tidemark::test

int main(int argc, char** argv) try {
  using enum tidemark::MemoryKind;
  if (argc != 3) return 2;
  for (const tidemark::MemoryKind kind : {device, managed, pinned}) {
    if (to_string(kind) == argv[2]) tidemark::test::misuse(argv[1], kind);
  }
  return cudaGetLastError() == cudaSuccess ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
