#include "analysis/report/finding_table.hpp"

#include <vector>

#include <fmt/format.h>

#include "tidemark/units.hpp"

#include "analysis/report/tables.hpp"

namespace tidemark::command {

Table finding_table(std::span<const recording::Finding> findings) {
  Table table = table_of_sites({{"", true}, {"what", true}});
  for (const recording::Finding& finding : findings) {
    std::vector<std::string> cells{std::string{finding.kind->title}, finding.what};
    if (finding.site) {
      add_site(table, std::move(cells), *finding.site);
    } else {
      cells.resize(table.columns.size());
      table.rows.push_back({std::move(cells), {finding.detail}});
    }
    std::vector<std::string>& notes = table.rows.back().notes;
    if (!finding.held_by.empty()) notes.push_back("held by " + finding.held_by);
    notes.insert(notes.end(), finding.advice.begin(), finding.advice.end());
    if (finding.omitted > 0) notes.push_back(fmt::format("and {} more", format_count(finding.omitted)));
  }
  return table;
}

Table merged_finding_table(std::span<const recording::MergedFindings::Entry> entries, bool names_processes) {
  std::vector<recording::Finding> findings;
  findings.reserve(entries.size());
  for (const auto& entry : entries) findings.push_back(entry.finding);
  Table table = finding_table(findings);
  if (!names_processes) return table;
  table.columns.push_back({"in", true});
  for (std::size_t row = 0; row < entries.size(); ++row) table.rows[row].cells.push_back(entries[row].processes.name());
  return table;
}

void add_findings(Page& page, std::string_view heading, std::span<const recording::Finding> findings) {
  if (findings.empty()) return;
  page.heading(heading, Page::Tone::warning);
  page.table(finding_table(findings));
}

}  // namespace tidemark::command
