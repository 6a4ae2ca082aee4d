#include "tools/command/session.hpp"

#include <cstdio>
#include <cstdlib>
#include <iostream>
#include <system_error>
#include <vector>

#include <fmt/format.h>
#include <unistd.h>

#include "tidemark/environment.hpp"
#include "tidemark/output_file.hpp"

namespace tidemark::command {
namespace {

constexpr const char* record_variable = "TIDEMARK_RECORD";

/// Without the flag it does nothing.
class MetricsFile {
 public:
  explicit MetricsFile(const std::optional<std::string>& path) : path_{path.value_or("")} {
    try {
      if (path) file_.emplace(*path);
    } catch (const std::system_error& error) {
      throw InvalidInput{problem(error)};
    }
  }

  void write() {
    if (!file_) return;
    try {
      std::fputs(metrics_text().c_str(), file_->stream());
      file_->commit();
    } catch (const std::system_error& error) {
      throw SystemError{problem(error)};
    }
  }

 private:
  std::string problem(const std::system_error& cause) const {
    return fmt::format("--metrics-file: cannot write {}: {}", quote(path_), cause.code().message());
  }

  std::string path_;
  std::optional<OutputFile> file_;
};

/// Throws InvalidInput if an output is the same file as the input, or as another output.
void require_distinct_files(const Flags& flags) {
  struct File {
    const char* option;
    const char* role;
    std::optional<std::string> path;
  };
  const std::vector<File> files{
      {"", "the trace", flags.input},
      {flags.record ? "--record" : record_variable, "the recording",
       flags.record ? flags.record : environment_text(record_variable)},
      {"TIDEMARK_CALL_LOG", "the call log", environment_text("TIDEMARK_CALL_LOG")},
      {"--metrics-file", "the metrics file", flags.metrics_file},
  };
  for (auto output = files.begin(); output != files.end(); ++output) {
    for (auto other = files.begin(); other != output; ++other) {
      if (!output->path || !other->path || !is_same_file(*output->path, *other->path)) continue;
      throw InvalidInput{
          fmt::format("{}: cannot write {}: it is {}", output->option, quote(*output->path), other->role)};
    }
  }
}

/// The recording for `run` to start. The first Profiler would start the variable's at once, and so replace an earlier
/// recording before the input is known to be good. The variable is therefore unset, unless it is meant for another
/// process or is `tidemark run`'s.
std::optional<std::string> take_over_recording(const Flags& flags) {
  require_distinct_files(flags);
  const std::optional<std::string> variable = environment_text(record_variable);
  if (!variable || environment_text("TIDEMARK_RUN") || (!flags.record && is_being_recorded(*variable))) {
    return flags.record;
  }
  unsetenv(record_variable);  // NOLINT(concurrency-mt-unsafe): there is one thread so far
  return flags.record ? flags.record : variable;
}

std::optional<Limit> parse_limit(const std::optional<std::string>& text) {
  if (!text) return std::nullopt;
  try {
    return Limit::parse(*text);
  } catch (const InvalidInput& error) {
    throw InvalidInput{fmt::format("--limit: {}", error.what())};
  }
}

/// Nobody has asked for this, so a run goes on without it.
std::unique_ptr<Profiler> offer_attach(const Flags& flags) {
  if (!flags.attach || environment_text("TIDEMARK_ATTACH")) return nullptr;
  try {
    return std::make_unique<Profiler>(ProfilerOptions{.metrics = flags.metrics, .attach = true});
  } catch (const InvalidInput& error) {
    diagnose(error.what());
    return nullptr;
  }
}

}  // namespace

Session::Session(const Flags& flags)
    : flags_{flags},
      record_{take_over_recording(flags)},
      profiler_{{.metrics = flags.metrics}},
      attachable_{offer_attach(flags)},
      runtime_{{.device = flags.device, .limit = parse_limit(flags.limit)}} {}

void Session::run(const std::function<void()>& work) {
  MetricsFile metrics_file{flags_.metrics_file};
  if (record_) recorder_.emplace(ProfilerOptions{.metrics = flags_.metrics, .record = record_});
  const std::optional<std::string> address = profiler_.metrics_address();
  if (address) std::cerr << fmt::format("Serving metrics at http://{}/metrics\n", *address);
  if (attachable_ != nullptr || profiler_.socket_path()) {
    std::cerr << fmt::format("Watch it with: tidemark view {0}, or tidemark top {0}\n", getpid());
  }
  try {
    work();
  } catch (const OutOfMemory&) {
    metrics_file.write();
    throw;
  }
  metrics_file.write();
}

}  // namespace tidemark::command
