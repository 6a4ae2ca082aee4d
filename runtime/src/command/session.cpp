#include "command/session.hpp"

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <system_error>

#include <fmt/format.h>
#include <unistd.h>

#include "tidemark/environment.hpp"

namespace tidemark::command {
namespace {

bool is_same_file(const std::string& one, const std::string& other) {
  std::error_code does_not_exist;
  if (std::filesystem::equivalent(one, other, does_not_exist)) return true;
  if (one.empty() || other.empty()) return false;
  return std::filesystem::absolute(one).lexically_normal() == std::filesystem::absolute(other).lexically_normal();
}

/// Without the flag it does nothing.
class MetricsFile {
 public:
  explicit MetricsFile(const Flags& flags) : path_{flags.metrics_file.value_or("")} {
    if (!flags.metrics_file) return;
    if (is_same_file(path_, flags.input)) throw InvalidInput{problem("it is the trace")};
    if (is_same_file(path_, flags.record.value_or(""))) throw InvalidInput{problem("it is the recording")};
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

ProfilerOptions profiler_options(const Flags& flags) {
  if (flags.record && is_same_file(*flags.record, flags.input)) {
    throw InvalidInput{fmt::format("--record: cannot write {}: it is the trace", quote(*flags.record))};
  }
  // The flag outranks the variable, which would otherwise start a recording before `run` starts the flag's.
  if (flags.record) unsetenv("TIDEMARK_RECORD");  // NOLINT(concurrency-mt-unsafe): there is one thread so far
  return {.metrics = flags.metrics};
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
      profiler_{profiler_options(flags)},
      attachable_{offer_attach(flags)},
      runtime_{{.device = flags.device, .limit = parse_limit(flags.limit)}} {}

void Session::run(const std::function<void()>& work) {
  MetricsFile metrics_file{flags_};
  if (flags_.record) recorder_.emplace(ProfilerOptions{.metrics = flags_.metrics, .record = flags_.record});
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
