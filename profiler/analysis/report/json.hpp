#pragma once

#include <optional>

#include <nlohmann/json.hpp>

#include "tidemark/recording/report.hpp"

namespace tidemark::command {

using Json = nlohmann::ordered_json;

/// Null for nothing.
template <class Value>
Json or_null(const std::optional<Value>& value) {
  return value ? Json(*value) : Json{};
}
Json or_null(std::optional<CallStats::Seconds> duration);

/// Site, bytes and blocks.
Json owner_json(const recording::Owner& owner);
Json cache_json(const CacheStats& cache);
/// Count, total, mean and percentiles.
Json times_json(const CallStats& call);
/// The fields at the top of a report, which hold no lists.
Json totals_json(const recording::Report& report);
/// `heap` is the name of its heap, or null.
Json finding_json(const recording::Finding& finding, Json heap);
Json findings_json(const recording::Report& report);
Json report_json(const recording::Report& report);

/// On one line, or with an `indent`. Invalid UTF-8 becomes U+FFFD, and all that is not ASCII is escaped, as some of it
/// would control a terminal.
std::string to_text(const Json& json, int indent = -1);

}  // namespace tidemark::command
