#pragma once

#include "tidemark/recording/report.hpp"

#include "analysis/report/page.hpp"

// What the subcommands show of a program that was watched at the driver. For any other, the tables are empty.
namespace tidemark::command {

/// Each library's memory, and then what is unattributed on each device.
Table library_table(const recording::Report& report);
Table copy_table(const recording::Report& report);
Table pageable_table(const recording::Report& report);

}  // namespace tidemark::command
