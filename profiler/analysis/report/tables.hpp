#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "analysis/findings/summary.hpp"
#include "analysis/report/page.hpp"

// The tables that several subcommands show.
namespace tidemark::command {

/// These columns, and then a site's line, label and scopes.
Table table_of_sites(std::vector<Table::Column> columns);
/// A row for such a table.
Table::Row& add_site(Table& table, std::vector<std::string> cells, const recording::Site& site);
/// Says under the last row how many are left out.
void keep_first(Table& table, std::size_t most);

/// These three keep the first `most` rows, and show the stacks of the first few.
Table peak_table(const Summary& summary, const Summary::Peak& peak, std::size_t most);
Table leak_table(const Summary& summary, std::size_t most);
Table held_table(const Summary& summary, std::size_t most);
/// A line for each of the innermost frames.
std::vector<std::string> stack_lines(const Summary& summary, recording::OriginId origin);

/// The most used first.
Table cache_table(const recording::HeapModel& model);
Table call_table(std::span<const recording::CallFigures> calls);

/// With no rows yet. It has a column for the sort of fault, and one for how bad it is.
Table fault_table();
/// The first OOM, and the sites with the most unusable pointers, pageable copies and bounces, if there are any.
void add_worst_faults(Table& faults, const recording::HeapModel& model);
/// A fault table with those, after the largest leak.
Table lead_table(const Summary& summary);

/// "3 pageable, 1 freed"
std::string unusable_verdicts(const recording::LocalityChecks& finding);

}  // namespace tidemark::command
