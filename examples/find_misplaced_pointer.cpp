// Three pointers that would each have made a kernel fault, found before any launch.

#include <cstddef>
#include <exception>
#include <iostream>
#include <source_location>
#include <vector>

#include "tidemark/checks.hpp"
#include "tidemark/runtime.hpp"

namespace {

constexpr std::size_t count = 1000;

/// What a kernel's launcher asks. It passes on its caller's line, so that the report names that and not this one.
bool can_launch(const float* values, const tidemark::Stream& stream,
                std::source_location caller = std::source_location::current()) {
  return is_usable(tidemark::check_locality(values, count * sizeof(float), stream, caller));
}

bool run() {
  tidemark::Runtime runtime;
  const tidemark::Stream stream = runtime.make_stream("compute");
  const tidemark::Allocation weights = runtime.allocate(count * sizeof(float), stream, "weights");
  std::vector<float> on_host(count);
  auto* const dangling = runtime.allocate(count * sizeof(float), stream).as<float>();

  tidemark::set_locality_mode(runtime, tidemark::LocalityMode::count);
  int refused = 0;
  if (!can_launch(weights.as<float>(), stream)) ++refused;
  if (!can_launch(weights.as<float>() + 1, stream)) ++refused;
  if (!can_launch(on_host.data(), stream)) ++refused;
  if (!can_launch(dangling, stream)) ++refused;
  std::cout << tidemark::locality_report(runtime);

  tidemark::set_locality_mode(runtime, tidemark::LocalityMode::throw_error);
  try {
    can_launch(weights.as<float>() + 1, stream);
  } catch (const tidemark::CheckFailed& failure) {
    std::cout << '\n' << failure.what() << '\n';
    return refused == 3;
  }
  return false;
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
