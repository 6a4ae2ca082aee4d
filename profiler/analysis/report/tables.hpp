#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "tidemark/recording/report.hpp"

#include "analysis/report/page.hpp"

// The tables that several subcommands show.
namespace tidemark::command {

/// These columns, and then a site's line, source, label and scopes.
Table table_of_sites(std::vector<Table::Column> columns);
/// A row for such a table.
Table::Row& add_site(Table& table, std::vector<std::string> cells, const recording::Site& site);
/// Says under the last row how many are left out.
void keep_first(Table& table, std::size_t most);

// These keep the first `most` rows. The first two show the stacks of the first few.
Table peak_table(const recording::Report& report, const recording::OwnedPeak& peak, std::size_t most);
Table leftover_table(const recording::Report& report, const std::vector<recording::Report::Leftover>& list,
                     std::size_t most);
Table module_table(const recording::OwnedPeak& peak, std::size_t most);
Table move_table(const std::vector<recording::MoveTotals>& sites, std::size_t most);
/// A line for each of the innermost frames.
std::vector<std::string> stack_lines(const recording::Report& report, recording::OriginId origin);

/// The most used first.
Table cache_table(const recording::Report& report);
Table call_table(std::span<const recording::CallFigures> calls);

}  // namespace tidemark::command
