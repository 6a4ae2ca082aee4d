#pragma once

#include "tidemark/recording/report.hpp"

#include "analysis/report/json.hpp"
#include "analysis/report/page.hpp"

// What `tidemark diff` prints.
namespace tidemark::command {

Page diff_page(const recording::Report& before, const recording::Report& after);
Json diff_json(const recording::Report& before, const recording::Report& after);

}  // namespace tidemark::command
