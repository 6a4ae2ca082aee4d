#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "contender.hpp"

namespace tidemark::bench {

/// One way for a program to call Tidemark.
struct Interface {
  std::string name;
  std::unique_ptr<Contender> contender;
  /// Whether it is on the streams that the runtime made, which all such interfaces share.
  bool shares_streams = true;
};

/// The C++ API, the C API and, in a build with CUDA, cuda::mr on made, borrowed and bare streams. All are on one new
/// runtime, so that they can take turns in the same memory.
std::vector<Interface> make_interfaces(std::size_t streams);

}  // namespace tidemark::bench
