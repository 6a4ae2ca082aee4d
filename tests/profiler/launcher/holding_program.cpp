// holding_program MIB [leak | oom | churn]
//
// Takes that much of the host device, prints its process id, and ends when its standard input does.

#include <cstdlib>
#include <exception>
#include <iostream>
#include <limits>
#include <string>

#include <unistd.h>

#include "tidemark/runtime.hpp"

namespace {

using namespace tidemark::literals;

void hold(std::size_t mebibytes, const std::string& fault) {
  tidemark::Runtime runtime{{.device = "host:0", .limit = 256_MiB}};
  const tidemark::Stream stream = runtime.make_stream("compute");
  const tidemark::Allocation weights = runtime.allocate(mebibytes * 1_MiB, stream, "weights");
  if (fault == "leak") {
    [[maybe_unused]] const void* const lost = runtime.allocate_raw(1_MiB, stream, {.label = "lost \"%s\"\n\xff"});
  } else if (fault == "oom") {
    try {
      const tidemark::Allocation logits = runtime.allocate(512_MiB, stream, "logits");
    } catch (const tidemark::OutOfMemory&) {
      std::cerr << "refused\n";
    }
  } else if (fault == "churn") {
    for (std::size_t step = 0; step < 400'000; ++step) {
      const tidemark::Allocation scratch = runtime.allocate(1 + (step * step % 65'521), stream, "scratch");
    }
  }
  std::cout << std::to_string(getpid()) + '\n' << std::flush;
  std::cin.ignore(std::numeric_limits<std::streamsize>::max());
}

}  // namespace

int main(int argc, char** argv) {
  try {
    hold(argc > 1 ? std::stoul(argv[1]) : 1, argc > 2 ? argv[2] : "");
    return EXIT_SUCCESS;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return EXIT_FAILURE;
  }
}
