#pragma once

#include <string>

#include "tidemark/recording/report.hpp"

#include "analysis/report/job.hpp"

namespace tidemark::command {

/// One page that fetches nothing: the document of `report_json` with its long lists and texts cut, each heap's timeline
/// and each peak's flame graph. It is under 8 MiB for any recording. `history` is the report's.
///
/// Given a `job`, the page is about that, and `report` is of the process that it shows in detail.
std::string report_html(const recording::Report& report, const recording::History& history,
                        const JobReport* job = nullptr);

}  // namespace tidemark::command
