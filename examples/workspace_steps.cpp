// A loop whose temporaries come from a workspace: the first step teaches it its size, and the rest allocate nothing.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <iostream>

#include "tidemark/workspace.hpp"

using namespace tidemark::literals;

namespace {

using Bytes = tidemark::Buffer<std::uint8_t>;

/// Stages an input, passes it through device scratch, and returns it in ordinary memory.
Bytes step(tidemark::Runtime& runtime, const tidemark::Workspace& workspace, const tidemark::Stream& stream,
           std::uint8_t value) {
  const auto scope = workspace.enter(stream);

  const Bytes input = runtime.buffer<std::uint8_t>(1_MiB, "input");
  const Bytes output = runtime.buffer<std::uint8_t>(1_MiB, "output");
  void* scratch = scope.allocate(8_MiB);

  std::ranges::fill(input.overwrite(tidemark::host), value);
  runtime.device().copy(scratch, input.read(stream).data(), 1_MiB, stream.handle());
  runtime.device().copy(output.overwrite(stream).data(), scratch, 1_MiB, stream.handle());
  return tidemark::copy_out(output, stream);
}  // Rewound here, with the copies still queued.

bool run() {
  tidemark::Runtime runtime;
  const tidemark::Stream stream = runtime.make_stream("compute");
  const tidemark::Workspace workspace{runtime, "step"};

  bool right = true;
  for (std::uint8_t value = 1; value <= 20; ++value) {
    const Bytes result = step(runtime, workspace, stream, value);
    right &= std::ranges::all_of(result.read(tidemark::host), [&](std::uint8_t byte) { return byte == value; });
  }

  std::cout << "On " << runtime.device().info().name << ":\n\n"
            << tidemark::format_workspace_table(tidemark::list_workspaces(runtime));
  return right && workspace.stats().device.misses == 3;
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
