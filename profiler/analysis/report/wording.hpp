#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tidemark/recording/report.hpp"
#include "tidemark/recording/wording.hpp"

// Figures in words, the same in every subcommand.
namespace tidemark::command {

using recording::counted;

/// "+4.00 MiB", "-512 B", "0"
std::string size_change(std::int64_t bytes);
/// "+1,024", "-3", "0"
std::string count_change(std::int64_t count);
/// "99.5%", which is never rounded to 0% or 100%; "-" if `whole` is 0.
std::string percentage(std::uint64_t part, std::uint64_t whole);
std::string hit_rate(const CacheStats& cache);
std::string size_or_unavailable(std::optional<std::uint64_t> bytes);
/// "-" for nothing.
std::string duration_or_dash(std::optional<CallStats::Seconds> duration);

/// Nothing for a call that was only counted.
std::optional<CallStats::Seconds> if_timed(const CallStats& call, CallStats::Seconds figure);

/// "train --steps 9", without the program's folders; or the file's name, if it does not have the command.
std::string title_of(const recording::Report& report);
/// "train --steps 9 (process 4242 on gpu-07)"
std::string describe_program(const recording::Process& process);
/// "cuda:0, NVIDIA H100"
std::string describe_device(const recording::DeviceMemory& device);
/// "cuda:0, cuda:1", or "no device".
std::string device_names(const recording::HeapModel& model);
/// "4.00 MiB of device memory and 512 B of pinned memory in 5 blocks"
std::string describe_leftovers(const recording::HeapModel& model, const std::vector<recording::Report::Leftover>& list);
/// The same for the leaks, or "none" or "unknown".
std::string describe_leaks(const recording::Report& report);
/// "leaked 9.77 GiB, activations 812 MiB, parameters 301 MiB". Empty if the peak has neither categories nor a leak.
std::string describe_categories(const recording::OwnedPeak& peak);
/// " in step 40", or nothing.
std::string describe_step(const recording::OwnedPeak& peak);
/// A sentence on the memory that the recording cannot see into. Empty if there is none.
std::string describe_unwatched(const recording::Report& report);
/// Why its figures may not be the whole story. Empty if they are.
std::string describe_caveat(const recording::Report& report);
/// "Leaks", or for a recording that lacks the program's end, "Live now" or "Live at the cut".
const char* leaks_title(const recording::Report& report);
/// Quoted for a shell, if it needs to be.
std::string shell_word(std::string_view text);
/// "complete", "cut short", "damaged" and so on.
std::string describe_state(const recording::Report& report);

}  // namespace tidemark::command
