// The entry point by which CUDA's driver starts Tidemark in a program.

#include <exception>
#include <string>

#include "tidemark/error.hpp"
#include "tidemark/open_captures.hpp"
#include "tidemark/profiler.hpp"

#include "inject/watcher.hpp"

namespace tidemark::inject {
namespace {

/// Never destroyed: the metrics are served, and the recording kept, for as long as there is a process.
constinit const Profiler* injected_profiler = nullptr;

void start_watching(const void* driver_code) {
  try {
    injected_profiler = new Profiler;
    const DriverLibrary driver{driver_code};
    open_captures::follow_driver(driver.handle());  // for the ledger, and an allocator that opens its GPU in a capture
    watch_driver(driver);
  } catch (const std::exception& error) {
    diagnose(std::string{error.what()} + ". The program runs on unwatched");
  }
}

}  // namespace
}  // namespace tidemark::inject

/// The driver calls this as it starts, if CUDA_INJECTION64_PATH names this library. A failure in Tidemark is not passed
/// on to the driver.
extern "C" TIDEMARK_API int
InitializeInjection() noexcept {  // NOLINT(readability-identifier-naming): the driver's name
  [[maybe_unused]] static const bool started = (tidemark::inject::start_watching(__builtin_return_address(0)), true);
  return 1;
}
