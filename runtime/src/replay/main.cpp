#include <cstdint>
#include <exception>
#include <iostream>
#include <optional>
#include <string>

#include <CLI/CLI.hpp>

#include "tidemark/error.hpp"

#include "replay/command.hpp"

namespace {

enum ExitStatus : std::uint8_t { success = 0, failure = 1, bad_input = 2, out_of_memory = 3 };

ExitStatus fail(ExitStatus status, const std::exception& error) {
  std::cerr << "tidemark replay: " << error.what() << '\n';
  return status;
}

/// CLI11 would read an empty value as no flag at all, so that `--limit "$UNSET"` ran without a limit.
void add_text(CLI::App& app, const char* flag, const char* type, std::optional<std::string>& value, const char* help) {
  app.add_option_function<std::string>(
         flag, [&value](const std::string& text) { value = text; }, help)
      ->type_name(type);
}

ExitStatus run(int argc, char** argv) {
  tidemark::replay::Flags flags;
  CLI::App app{"Send a log of allocations through Tidemark's allocator, and report its footprint and speed.",
               "tidemark replay"};
  app.add_option("TRACE", flags.trace, "An RMM allocation log, .csv or .csv.zst")->required()->type_name("");
  add_text(app, "--device", "NAME", flags.device, "host or cuda:N; by default the first GPU, or else host");
  add_text(app, "--limit", "SIZE", flags.limit, "The most memory to reserve: 12700MiB, 12.4GB, 80% or bytes");
  app.add_option("--passes", flags.passes, "How many times to replay it; by default once")
      ->type_name("N")
      ->check(CLI::Range(std::uint32_t{1}, std::uint32_t{1'000'000'000}).description(""));
  add_text(app, "--metrics", "ADDR", flags.metrics, "Serve Prometheus metrics meanwhile, on PORT or HOST:PORT");
  add_text(app, "--metrics-file", "FILE", flags.metrics_file, "Write the final metrics to a file");
  app.add_flag("--json", flags.json, "Print one JSON object instead of the summary");
  app.footer("Exit status: 0 for success, 2 for bad input, 3 for out of memory, 1 for anything else.");
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? success : bad_input;
  }

  std::cout << tidemark::replay::run(flags) << std::flush;
  if (!std::cout) throw tidemark::SystemError{"cannot write to standard output"};
  return success;
}

}  // namespace

int main(int argc, char** argv) {
  try {
    return run(argc, argv);
  } catch (const tidemark::InvalidInput& error) {
    return fail(bad_input, error);
  } catch (const tidemark::OutOfMemory& error) {
    return fail(out_of_memory, error);
  } catch (const std::exception& error) {
    return fail(failure, error);
  }
}
