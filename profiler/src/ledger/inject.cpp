// The entry points by which CUDA's driver and NVTX start Tidemark in a program.

#include <exception>
#include <string>

#include "tidemark/error.hpp"
#include "tidemark/profiler.hpp"

/// The driver calls this once, as it starts, if CUDA_INJECTION64_PATH names this library.
extern "C" TIDEMARK_API int InitializeInjection() noexcept {  // NOLINT(readability-identifier-naming)
  try {
    [[maybe_unused]] static const auto* const profiler = new tidemark::Profiler;
  } catch (const std::exception& error) {
    tidemark::diagnose(std::string{error.what()} + ". The program runs on unwatched");
  }
  return 1;
}
