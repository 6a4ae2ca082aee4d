#include "tools/command/flags.hpp"

#include <exception>
#include <iostream>

#include <CLI/CLI.hpp>

#include "tidemark/error.hpp"
#include "tidemark/error_message.hpp"

namespace tidemark::command {
namespace {

enum ExitStatus : std::uint8_t { success = 0, failure = 1, bad_input = 2, out_of_memory = 3 };

/// CLI11 would read an empty value as no flag at all, so that `--limit "$UNSET"` ran without a limit.
void add_text(CLI::App& app, const char* flag, const char* type, std::optional<std::string>& value, const char* help) {
  app.add_option_function<std::string>(
         flag, [&value](const std::string& text) { value = text; }, help)
      ->type_name(type);
}

void add_flags(CLI::App& app, const Usage& usage, Flags& flags) {
  if (usage.input.name != nullptr) {
    app.add_option(usage.input.name, flags.input, usage.input.help)->required()->type_name("");
  }
  add_text(app, "--device", "NAME", flags.device, "host or cuda:N; by default the first GPU, or else host");
  add_text(app, "--limit", "SIZE", flags.limit, "The most memory to reserve: 12700MiB, 12.4GB, 80% or bytes");
  app.add_option(usage.rounds.name, flags.rounds, usage.rounds.help)
      ->type_name("N")
      ->check(CLI::Range(std::uint32_t{1}, std::uint32_t{1'000'000'000}).description(""));
  add_text(app, "--metrics", "ADDR", flags.metrics, "Serve Prometheus metrics meanwhile, on PORT or HOST:PORT");
  add_text(app, "--metrics-file", "FILE", flags.metrics_file, "Write the final metrics to a file");
  add_text(app, "--record", "FILE", flags.record, "Record the run, for tidemark view and tidemark report");
  app.add_flag("--json", flags.json, "Print one JSON object instead of the summary");
  app.footer("Exit status: 0 for success, 2 for bad input, 3 for out of memory, 1 for anything else.");
}

}  // namespace

int main(int argc, char** argv, const Usage& usage, const std::function<std::string(const Flags&)>& run) noexcept {
  const auto fail = [&](ExitStatus status, const std::exception& error) {
    std::cerr << usage.name << ": " << error_message(error) << '\n';
    return status;
  };
  try {
    Flags flags{.rounds = usage.default_rounds, .attach = usage.attach};
    CLI::App app{usage.summary, usage.name};
    add_flags(app, usage, flags);
    try {
      app.parse(argc, argv);
    } catch (const CLI::ParseError& error) {
      return app.exit(error) == 0 ? success : bad_input;
    }
    std::cout << run(flags) << std::flush;
    if (!std::cout) throw SystemError{"cannot write to standard output"};
    return success;
  } catch (const InvalidInput& error) {
    return fail(bad_input, error);
  } catch (const OutOfMemory& error) {
    return fail(out_of_memory, error);
  } catch (const std::exception& error) {
    return fail(failure, error);
  }
}

}  // namespace tidemark::command
