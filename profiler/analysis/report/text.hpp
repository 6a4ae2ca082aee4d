#pragma once

#include "tidemark/recording/report.hpp"

#include "analysis/report/page.hpp"

namespace tidemark::command {

/// What `tidemark report` prints.
Page report_page(const recording::Report& report);

}  // namespace tidemark::command
