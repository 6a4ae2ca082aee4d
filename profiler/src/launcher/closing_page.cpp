#include "launcher/closing_page.hpp"

#include <algorithm>
#include <cctype>
#include <filesystem>
#include <string>
#include <system_error>
#include <tuple>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "tidemark/units.hpp"

#include "command/tables.hpp"
#include "command/wording.hpp"

namespace tidemark::launcher {
namespace {

using command::Page;
using command::Table;

constexpr std::size_t process_rows = 8;
constexpr std::size_t finding_rows = 5;

std::string name_of(const run::Greeting& process) {
  return process.rank ? fmt::format("rank {}", *process.rank) : fmt::format("process {}", process.process);
}

/// From the working folder, if the file is in that.
std::string shown_path(const std::filesystem::path& file) {
  std::error_code unknown;
  const std::string near = std::filesystem::proximate(file, unknown);
  if (near.empty() || near.starts_with("..")) return file;
  return near.starts_with('-') ? "./" + near : near;
}

/// As a shell must be given it.
std::string shell_word(std::string_view text) {
  const auto is_plain = [](unsigned char byte) {
    return std::isalnum(byte) != 0 || std::string_view{"/._-+,:@"}.find(static_cast<char>(byte)) != std::string::npos;
  };
  if (std::ranges::all_of(text, is_plain)) return std::string{text};
  std::string word = "'";
  for (const char character : text) word += character == '\'' ? "'\\''" : std::string{character};
  return word + "'";
}

/// For a shell, to match all of the run's recordings.
std::string pattern_of(const std::filesystem::path& record) {
  const std::filesystem::path shown = shown_path(record);
  const std::string stem = shown.stem();
  return shell_word((shown.parent_path() / stem.substr(0, stem.find("%p"))).native()) + "*" +
         shell_word(shown.extension() == ".%p" ? "" : shown.extension().native());
}

void add_fact(Page& page, std::string_view title, std::string_view text, Page::Tone tone = Page::Tone::plain) {
  page.line(fmt::format("  {:<14}{}", title, text), tone);
}

void add_peak(Page& page, const Outcome::Peak& peak, std::string_view whose) {
  add_fact(page, "Peak", fmt::format("{}{} on {}", format_size(peak.bytes), whose, peak.description));
  std::vector<std::string> holders;
  holders.reserve(peak.holders.size());
  for (const auto& [name, bytes] : peak.holders)
    holders.push_back(command::shorten(name, 32) + " " + format_size(bytes));
  if (!holders.empty()) {
    add_fact(
        page, "Held by",
        fmt::format("{}{}", fmt::join(holders, ", "), peak.is_recorded ? "" : ", at the fullest moment on record"));
  }
  add_fact(page, "Unattributed", command::size_or_unavailable(peak.unattributed));
}

/// The fullest few, in order of rank.
void add_processes(Page& page, const Tally& tally, bool are_kept) {
  std::vector<const Outcome*> shown;
  for (const Outcome& outcome : tally.fullest) {
    if (shown.size() < process_rows) shown.push_back(&outcome);
  }
  std::ranges::sort(shown, {}, [](const Outcome* one) { return std::tuple{one->process.rank, one->process.process}; });

  Table table{.columns = {{"rank"}, {"process"}, {"device", true}, {"peak"}, {"unattributed"}, {"recording", true}}};
  for (const Outcome* outcome : shown) {
    const auto& [process, rank, recording] = outcome->process;
    const Outcome::Peak peak = outcome->peaks.empty() ? Outcome::Peak{.device = "-"} : outcome->peaks.front();
    table.rows.push_back(
        {{rank ? std::to_string(*rank) : "", std::to_string(process), peak.device,
          outcome->is_read ? format_size(peak.bytes) : "unavailable", command::size_or_unavailable(peak.unattributed),
          are_kept ? std::filesystem::path{recording}.filename().native() : ""}});
  }
  if (tally.active > shown.size()) {
    table.rows.back().notes.push_back(
        fmt::format("and {} more, none higher", format_count(tally.active - shown.size())));
  }
  page.table(table);
}

/// Ranks tend to share their faults, so what several have in common is said once.
template <class Remark>
class Remarks {
 public:
  void add(const Remark& remark, const run::Greeting& process) {
    auto entry = std::ranges::find(entries_, remark, &Entry::remark);
    if (entry == entries_.end()) entry = entries_.insert(entry, {remark, name_of(process)});
    ++entry->count;
  }

  void for_each(const auto& visit) const {
    for (const auto& [remark, first, count] : entries_) {
      visit(remark, count == 1 ? first : fmt::format("{} and {} more", first, count - 1));
    }
  }

 private:
  struct Entry {
    Remark remark;
    std::string first;
    std::size_t count = 0;
  };

  std::vector<Entry> entries_;
};

void add_findings(Page& page, const Tally& tally) {
  Remarks<std::vector<std::string>> findings;
  Remarks<std::string> caveats;
  for (const Outcome& outcome : tally.fullest) {
    for (const Table::Row& row : outcome.findings.rows) findings.add(row.cells, outcome.process);
    if (!outcome.caveat.empty()) caveats.add(outcome.caveat, outcome.process);
  }

  Table table = command::fault_table();
  table.columns.push_back({"in", true});
  findings.for_each([&](std::vector<std::string> cells, const std::string& who) {
    cells.push_back(tally.active > 1 ? who : "");
    table.rows.push_back({std::move(cells)});
  });
  // At the end of a run nearly every program has a leak of sorts, which must not crowd out an OOM.
  std::ranges::stable_partition(table.rows, [](const Table::Row& row) { return row.cells.front() != "leak"; });
  const bool has_any = !table.rows.empty();
  const bool is_known = std::ranges::any_of(tally.fullest, &Outcome::is_read);
  add_fact(page, "Findings",
           has_any    ? format_count(table.rows.size())
           : is_known ? "none"
                      : "unavailable",
           has_any ? Page::Tone::warning : Page::Tone::plain);
  command::keep_first(table, finding_rows);
  page.table(table);

  std::size_t said = 0;
  caveats.for_each([&](const std::string& caveat, const std::string& who) {
    if (++said <= finding_rows) add_fact(page, "Note", fmt::format("{}: {}", who, caveat), Page::Tone::warning);
  });
}

void add_next_steps(Page& page, const Tally& tally, const Plan& plan) {
  const std::string& fullest = tally.fullest.front().process.recording;
  if (!plan.record || fullest.empty()) {
    if (!plan.record) add_fact(page, "Next", "add --record run.tidemark, to keep a recording for `tidemark view`");
    return;
  }
  const std::string file = shell_word(shown_path(fullest));
  const std::string all = tally.recordings == 1 ? file : pattern_of(*plan.record);
  add_fact(page, "Recorded in", tally.recordings == 1 ? file : fmt::format("{} files, {}", tally.recordings, all));
  add_fact(page, "Next", "tidemark view " + all);
  add_fact(page, "", "tidemark report " + file);
}

std::string why_nothing(const Tally& tally, const Plan& plan) {
  if (tally.idle > 0) return "the command allocated no GPU memory";
  return plan.blindness.empty() ? "the command did not use CUDA, or there is no GPU" : plan.blindness;
}

}  // namespace

Page closing_page(const Tally& tally, const Plan& plan) {
  Page page;
  if (tally.active == 0) {
    std::error_code unknown;
    const bool is_stale = tally.recordings == 0 && plan.record && std::filesystem::exists(*plan.record, unknown);
    page.line(fmt::format("tidemark: nothing was seen: {}{}", why_nothing(tally, plan),
                          is_stale ? fmt::format("; {} is an earlier run's", shown_path(*plan.record)) : ""));
    return page;
  }

  const Outcome& fullest = tally.fullest.front();
  if (tally.active == 1) {
    page.line("tidemark: " + (fullest.is_read ? fullest.program : name_of(fullest.process)), Page::Tone::strong);
    for (const Outcome::Peak& peak : fullest.peaks) add_peak(page, peak, "");
  } else {
    page.line(fmt::format("tidemark: {} processes", format_count(tally.active)), Page::Tone::strong);
    add_processes(page, tally, plan.record.has_value());
    if (!fullest.peaks.empty()) add_peak(page, fullest.peaks.front(), " in " + name_of(fullest.process));
  }
  if (fullest.peaks.empty()) add_fact(page, "Peak", fullest.is_read ? "no device memory was allocated" : "unavailable");
  add_findings(page, tally);
  add_next_steps(page, tally, plan);
  return page;
}

}  // namespace tidemark::launcher
