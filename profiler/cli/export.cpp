#include <algorithm>
#include <cstdio>
#include <optional>

#include <fmt/format.h>

#include "tidemark/error.hpp"
#include "tidemark/recording/peaks.hpp"
#include "tidemark/recording/source.hpp"
#include "tidemark/units.hpp"

#include "analysis/report/exporters.hpp"
#include "analysis/report/wording.hpp"
#include "cli/output.hpp"
#include "cli/subcommands.hpp"

namespace tidemark::command {

using namespace recording;

namespace {

enum class Format : std::uint8_t { perfetto, csv, snapshot };

Format choose_format(const ExportArguments& arguments) {
  if (arguments.format == "perfetto") return Format::perfetto;
  if (arguments.format == "csv") return Format::csv;
  if (arguments.format == "snapshot") return Format::snapshot;
  if (arguments.format) {
    throw InvalidInput{quote(*arguments.format) + " is not a format: write perfetto, csv or snapshot"};
  }
  if (arguments.output.ends_with(".json")) return Format::perfetto;
  if (arguments.output.ends_with(".csv")) return Format::csv;
  if (arguments.output.ends_with(".pickle") || arguments.output.ends_with(".pkl")) return Format::snapshot;
  throw InvalidInput{quote(arguments.output) +
                     " does not end in .json, .csv or .pickle: add --format perfetto, csv or snapshot"};
}

/// A replay runs on one device.
std::vector<HeapId> choose_heaps(const Source& source, const std::optional<std::string>& device) {
  const auto model = source.history().latest();
  const std::vector<DevicePeak> peaks = device_peaks(source.history(), *model);
  const auto chosen = device ? std::ranges::find(peaks, *device, &DevicePeak::device) : peaks.begin();
  if (chosen == peaks.end()) {
    throw InvalidInput{fmt::format("{} has no blocks of device memory{}; it was recorded on {}", quote(source.name()),
                                   device ? " on " + quote(*device) : "", printable(device_names(*model)))};
  }
  if (!device && peaks.size() > 1) {
    fmt::print(stderr, "tidemark export: taking {}, the fullest of {} devices; --device chooses another\n",
               printable(chosen->device), peaks.size());
  }
  return chosen->heaps;
}

void write_export(const Source& source, Format format, const std::optional<std::string>& device, std::FILE* out) {
  const std::size_t known_problems = source.status().problems.size();
  if (format == Format::csv) {
    write_csv(source.history(), choose_heaps(source, device), out);
  } else if (format == Format::snapshot) {
    write_snapshot(source.history(), out);
  } else {
    write_perfetto(source.history(), out);
  }
  // A large file is read a second time for this.
  if (source.is_file() && source.status().problems.size() > known_problems) {
    throw SystemError{quote(source.name()) + " has changed while it was being exported"};
  }
}

void warn_of_gaps(const Source& source) {
  const auto warn = [](std::string_view text) { fmt::print(stderr, "tidemark export: {}\n", printable(text)); };
  const Source::Status status = source.status();
  for (const std::string& problem : status.problems) warn(problem);
  if (status.truncated) warn("the recording was cut short, and so is the export");
  if (const std::uint64_t dropped = source.history().latest()->dropped(); dropped > 0) {
    warn(fmt::format("the recording dropped {}, which the export lacks too", counted(dropped, "event")));
  }
}

}  // namespace

ExitStatus run_export(const ExportArguments& arguments) {
  check_output(arguments.output, {&arguments.target, 1});
  const Format format = choose_format(arguments);
  if (arguments.device && format != Format::csv)
    throw InvalidInput{"--device is for CSV; the other formats have them all"};

  const Source source{arguments.target};
  source.wait_until_ready();
  write_output(arguments.output, [&](std::FILE* file) { write_export(source, format, arguments.device, file); });
  warn_of_gaps(source);
  return success;
}

}  // namespace tidemark::command
