#pragma once

#include <string_view>

#include "tidemark/recording/stacks.hpp"

// Tells a native program's own code from that of the libraries through which it reaches the driver.
namespace tidemark::recording {

/// Whether the module at this path lies between every caller and the recorder: the driver, CUDA's runtime, CUPTI or
/// Tidemark.
bool is_plumbing(std::string_view module_path);

/// Whether it is that, or belongs to NVIDIA, a framework, an interpreter or the system.
bool is_third_party_module(std::string_view module_path);

/// Whether a frame in one of the program's own modules comes from such a library's headers or static archive.
bool is_third_party_frame(const Frame& frame);

}  // namespace tidemark::recording
