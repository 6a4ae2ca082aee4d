#pragma once

#include <span>
#include <string_view>

#include "tidemark/recording/finding.hpp"

#include "analysis/findings/merged.hpp"
#include "analysis/report/page.hpp"

// How findings are laid out in a terminal.
namespace tidemark::command {

/// A row for each, in the order given. A finding with no site has its detail under its row.
Table finding_table(std::span<const recording::Finding> findings);
/// The same for several processes, with a column that names them if `names_processes`.
Table merged_finding_table(std::span<const recording::MergedFindings::Entry> entries, bool names_processes);
/// `finding_table` under a heading, or nothing if there are no findings.
void add_findings(Page& page, std::string_view heading, std::span<const recording::Finding> findings);

}  // namespace tidemark::command
