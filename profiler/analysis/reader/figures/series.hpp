#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "tidemark/recording/heap_model.hpp"

namespace tidemark::recording {

/// Empty if the series has no such label.
std::string_view label_of(const Series& series, std::string_view name) noexcept;

/// The reading as a whole number, if there is a plausible one.
std::optional<std::uint64_t> count_of(const HeapModel& model, SeriesId series) noexcept;

/// The sum of the plausible readings of all of a metric's series.
std::uint64_t total_of(const HeapModel& model, std::string_view metric) noexcept;

}  // namespace tidemark::recording
