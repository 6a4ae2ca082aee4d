#include "analysis/report/wording.hpp"

#include <algorithm>
#include <cctype>
#include <map>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "tidemark/units.hpp"

#include "analysis/reader/numbers.hpp"
#include "analysis/report/page.hpp"
#include "model/rules.hpp"

namespace tidemark::command {

using namespace recording;

namespace {

std::string with_sign(std::int64_t change, std::string (*format)(std::uint64_t)) {
  if (change == 0) return "0";
  const auto bits = static_cast<std::uint64_t>(change);
  return change > 0 ? "+" + format(bits) : "-" + format(0 - bits);
}

}  // namespace

std::string size_change(std::int64_t bytes) { return with_sign(bytes, format_size); }

std::string count_change(std::int64_t count) { return with_sign(count, format_count); }

std::string percentage(std::uint64_t part, std::uint64_t whole) {
  if (whole == 0) return "-";
  if (part == 0) return "0%";
  if (part >= whole) return "100%";
  const double percent = 100 * static_cast<double>(part) / static_cast<double>(whole);
  return percent < 0.1 ? "<0.1%" : fmt::format("{:.1f}%", std::min(percent, 99.9));
}

std::string hit_rate(const CacheStats& cache) { return percentage(cache.hits, cache.hits + cache.misses); }

std::string size_or_unavailable(std::optional<std::uint64_t> bytes) {
  return bytes ? format_size(*bytes) : "unavailable";
}

std::string duration_or_dash(std::optional<CallStats::Seconds> duration) {
  return duration ? format_duration(*duration) : "-";
}

std::optional<CallStats::Seconds> if_timed(const CallStats& call, CallStats::Seconds figure) {
  if (std::ranges::none_of(call.histogram, std::identity{})) return std::nullopt;
  return figure;
}

namespace {

std::string describe_command(const Process& process) {
  std::string_view command = process.command;
  const std::size_t slash = command.substr(0, command.find(' ')).rfind('/');
  if (slash != std::string_view::npos) command.remove_prefix(slash + 1);
  return shorten(command, 80);
}

}  // namespace

std::string title_of(const Report& report) {
  const std::string command = describe_command(report.end->process());
  return command.empty() ? shorten(report.name.substr(report.name.rfind('/') + 1), 80) : command;
}

std::string describe_program(const Process& process) {
  if (process.id == 0) return "unavailable";
  const std::string rank = process.rank ? fmt::format("rank {}, ", *process.rank) : "";
  return fmt::format("{} ({}process {} on {})", describe_command(process), rank, process.id,
                     shorten(process.machine, 64));
}

std::string describe_device(const DeviceMemory& device) {
  if (device.device.starts_with("host")) return device.device + ", the machine's RAM, not a GPU";
  return device.model.empty() ? device.device : device.device + ", " + device.model;
}

std::string device_names(const HeapModel& model) {
  std::vector<std::string> names;
  for (DeviceMemory& device : device_memory(model)) names.push_back(std::move(device.device));
  return names.empty() ? "no device" : fmt::to_string(fmt::join(names, ", "));
}

std::string describe_leftovers(const HeapModel& model, const std::vector<Report::Leftover>& list) {
  std::map<MemoryKind, std::uint64_t> by_kind;
  std::uint64_t blocks = 0;
  for (const Report::Leftover& left : list) {
    add_to(by_kind[model.heaps()[index_of(left.heap)].heap.kind], static_cast<std::uint64_t>(left.owner.bytes));
    add_to(blocks, static_cast<std::uint64_t>(left.owner.blocks));
  }
  std::vector<std::string> sizes;
  sizes.reserve(by_kind.size());
  for (const auto& [kind, bytes] : by_kind)
    sizes.push_back(fmt::format("{} of {} memory", format_size(bytes), to_string(kind)));
  return fmt::format("{} in {}", fmt::join(sizes, " and "), counted(blocks, "block"));
}

std::string describe_leaks(const Report& report) {
  if (!report.leaks.empty()) return describe_leftovers(*report.end, report.leaks);
  if (report.ledger_stopped || report.unwatched_bytes > 0 || report.end->heaps().empty()) return "unknown";
  return report.unclear.empty() ? "none" : "none for certain";
}

std::string describe_categories(const OwnedPeak& peak) {
  std::multimap<std::uint64_t, std::string_view, std::greater<>> by_size;
  std::uint64_t leaked = 0;
  for (std::size_t category = 0; category < category_names.size(); ++category) {
    leaked += peak.leaked[category];
    by_size.emplace(peak.categories[category] - peak.leaked[category], category_names[category]);
  }
  by_size.emplace(leaked, "leaked");
  by_size.erase(0);
  if (by_size.empty() || (by_size.size() == 1 && by_size.begin()->second == to_string(Category::other))) return "";

  std::vector<std::string> parts;
  parts.reserve(by_size.size());
  for (const auto& [bytes, name] : by_size) parts.push_back(fmt::format("{} {}", name, format_size(bytes)));
  std::string text = fmt::to_string(fmt::join(parts, ", "));
  std::ranges::replace(text, '_', ' ');
  return text;
}

std::string describe_step(const OwnedPeak& peak) { return peak.step ? " in step " + format_count(*peak.step) : ""; }

std::string describe_unwatched(const Report& report) {
  if (report.unwatched_bytes == 0) return "";
  return fmt::format(
      "A framework has reserved {} that this recording does not see into, so it cannot tell whether tensors leak.",
      format_size(report.unwatched_bytes));
}

std::string describe_caveat(const Report& report) {
  if (report.is_running()) return "still running";
  if (report.status.truncated) return "did not exit in good order, so leaks are unknown";
  if (!report.status.problems.empty()) return "damaged recording: " + report.status.problems.front();
  if (report.unwatched_bytes > 0) return "its framework's cache was not watched, so leaks of tensors are unknown";
  return report.unclear.empty() ? "" : "some memory grew steadily, but the recording cannot tell whether it leaks";
}

const char* leaks_title(const Report& report) {
  return report.reaches_end() ? "Leaks" : report.is_running() ? "Live now" : "Live at the cut";
}

std::string shell_word(std::string_view text) {
  const auto is_plain = [](unsigned char byte) {
    return std::isalnum(byte) != 0 || std::string_view{"/._-+,:@"}.find(static_cast<char>(byte)) != std::string::npos;
  };
  if (std::ranges::all_of(text, is_plain)) return std::string{text};
  std::string word = "'";
  for (const char character : text) word += character == '\'' ? "'\\''" : std::string{character};
  return word + "'";
}

std::string describe_state(const Report& report) {
  if (report.status.is_snapshot) return "a PyTorch snapshot";
  const bool damaged = !report.status.problems.empty();
  if (report.reaches_end() && !damaged && report.ledger_stopped) return "incomplete";
  if (report.reaches_end()) return damaged ? "damaged" : report.end->dropped() > 0 ? "with drops" : "complete";
  return fmt::format("{}{}", report.is_running() ? "still running" : "cut short", damaged ? " and damaged" : "");
}

}  // namespace tidemark::command
