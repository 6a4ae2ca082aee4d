#pragma once

#include <string>

#include "tidemark/recording/findings.hpp"

#include "analysis/report/page.hpp"

// What the subcommands show of a program that was watched at the driver. For any other, the tables are empty.
namespace tidemark::command {

/// Each library's memory, and then what is unattributed on each device.
Table library_table(const recording::HeapModel& model);
Table copy_table(const recording::HeapModel& model);
Table pageable_table(const recording::HeapModel& model);

/// "1 repeated pageable copy"
std::string repeated_copies(std::uint64_t count);

}  // namespace tidemark::command
