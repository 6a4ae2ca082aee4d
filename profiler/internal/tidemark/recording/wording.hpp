#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "tidemark/recording/heap_model.hpp"

// Words that the findings, the subcommands and the viewer share. Part of tidemark::reading.
namespace tidemark::recording {

/// Shown in place of an empty label.
inline constexpr std::string_view no_label = "(no label)";

/// "1 block", "1,200 blocks". `many` is for a plural that is not made by adding an s.
std::string counted(std::uint64_t count, std::string_view one, std::string_view many = {});

/// "288 MiB overflowed, 2.00 GiB asleep". Empty if all is on the device.
std::string describe(const OffDevice& bytes);

}  // namespace tidemark::recording
