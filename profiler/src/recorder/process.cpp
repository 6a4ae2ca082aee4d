#include "recorder/process.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>
#include <fstream>
#include <string>

#include <sys/utsname.h>
#include <unistd.h>

#include "tidemark/profiler.hpp"

#include "base/rank.hpp"
#include "base/text.hpp"

namespace tidemark::events {
namespace {

std::string command_line() {
  std::array<char, 1024> start{};
  std::ifstream arguments{"/proc/self/cmdline"};
  arguments.read(start.data(), start.size());
  std::ranges::replace(start, '\0', ' ');
  return std::string{trim({start.data(), start.size()})};
}

}  // namespace

recording::Process this_process() {
  utsname machine{};
  uname(&machine);
  return {.id = static_cast<std::uint32_t>(getpid()),
          .command = command_line(),
          .machine = machine.nodename,
          .version = version(),
          .started_at = std::chrono::system_clock::now().time_since_epoch() / std::chrono::nanoseconds{1},
          .rank = run::noted_rank()};
}

}  // namespace tidemark::events
