#include "command/session.hpp"

#include <cerrno>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <system_error>

#include <fmt/format.h>

namespace tidemark::command {
namespace {

/// Without the flag it does nothing.
class MetricsFile {
 public:
  explicit MetricsFile(const Flags& flags) : path_{flags.metrics_file.value_or("")} {
    if (!flags.metrics_file) return;
    std::error_code does_not_exist;
    if (std::filesystem::equivalent(path_, flags.input, does_not_exist)) throw InvalidInput{problem("it is the trace")};
    file_.open(path_);
    if (!file_) throw InvalidInput{problem(std::generic_category().message(errno))};
  }

  void write() {
    if (file_.is_open() && !(file_ << metrics_text()).flush()) {
      throw SystemError{problem(std::generic_category().message(errno))};
    }
  }

 private:
  std::string problem(std::string_view cause) const {
    return fmt::format("--metrics-file: cannot write {}: {}", quote(path_), cause);
  }

  std::string path_;
  std::ofstream file_;
};

std::optional<Limit> parse_limit(const std::optional<std::string>& text) {
  if (!text) return std::nullopt;
  try {
    return Limit::parse(*text);
  } catch (const InvalidInput& error) {
    throw InvalidInput{fmt::format("--limit: {}", error.what())};
  }
}

}  // namespace

Session::Session(const Flags& flags)
    : flags_{flags},
      profiler_{{.metrics = flags.metrics}},
      runtime_{{.device = flags.device, .limit = parse_limit(flags.limit)}} {}

void Session::run(const std::function<void()>& work) const {
  MetricsFile metrics_file{flags_};
  const std::optional<std::string> address = profiler_.metrics_address();
  if (address) std::cerr << fmt::format("Serving metrics at http://{}/metrics\n", *address);
  try {
    work();
  } catch (const OutOfMemory&) {
    metrics_file.write();
    throw;
  }
  metrics_file.write();
}

}  // namespace tidemark::command
