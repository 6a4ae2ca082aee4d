#include "e2e/soak/accounts.hpp"

#include <array>
#include <optional>
#include <string_view>

#include "e2e/soak/require.hpp"
#include "support/process.hpp"

namespace tidemark::soak {
namespace {

constexpr std::array all_kinds{MemoryKind::device, MemoryKind::pinned, MemoryKind::write_combined, MemoryKind::managed,
                               MemoryKind::pageable};

/// The sum of a metric's series that have `label`, which is written as in a scrape. Nothing if there are none.
std::optional<double> total(const std::string& scrape, std::string_view metric, std::string_view label = "") {
  const std::string start = fmt::format("\n{}{{", metric);
  std::optional<double> sum;
  for (std::size_t at = scrape.find(start); at != std::string::npos; at = scrape.find(start, at + 1)) {
    const std::string line = scrape.substr(at + 1, scrape.find('\n', at + 1) - at - 1);
    if (line.find(label) != std::string::npos) sum = sum.value_or(0) + std::stod(line.substr(line.rfind(' ')));
  }
  return sum;
}

void require_equal(std::string_view what, std::optional<double> parts, std::optional<double> whole) {
  require(parts && parts == whole, "in a scrape, {} add up to {}, and not to {}", what, parts.value_or(0),
          whole.value_or(0));
}

}  // namespace

void audit(const Runtime& runtime) {
  for (const MemoryKind kind : all_kinds) {
    const PoolStats pool = runtime.stats(kind);
    const auto [reserved, requested, padding, pending, cached] = pool.bytes;
    require(reserved == requested + padding + pending + cached, "{} bytes of {} are reserved, not {} + {} + {} + {}",
            reserved, to_string(kind), requested, padding, pending, cached);
    require(reserved <= pool.peak_reserved && pool.peak_reserved <= pool.limit,
            "{} has reserved {} bytes, with a peak of {} and a limit of {}", to_string(kind), reserved,
            pool.peak_reserved, pool.limit);
  }
  runtime.validate();
}

void audit_at_rest(const Runtime& runtime) {
  audit(runtime);
  for (const MemoryKind kind : all_kinds) {
    const PoolStats pool = runtime.stats(kind);
    require(pool.allocations == pool.frees && pool.bytes.reserved == 0, "{} still has {} blocks in {}", to_string(kind),
            pool.allocations - pool.frees, format_size(pool.bytes.reserved));
  }
}

void audit_scrape(const std::string& text) {
  for (const MemoryKind kind : all_kinds) {
    const std::string label = fmt::format("kind=\"{}\"", to_string(kind));
    require_equal("the states of " + label, total(text, "tidemark_memory_bytes", label),
                  total(text, "tidemark_memory_reserved_bytes", label));
  }
  require_equal("the device's states", total(text, "tidemark_device_memory_bytes"),
                total(text, "tidemark_device_capacity_bytes"));
  require_equal("the device's reserved bytes", total(text, "tidemark_device_memory_bytes", "state=\"reserved\""),
                total(text, "tidemark_memory_reserved_bytes", "kind=\"device\""));
}

bool audit_recording(const std::filesystem::path& path) {
  const test::Outcome report = test::run({test::prefix() / "bin/tidemark", "report", "--json", path});
  require(report.status == 0, "a recording cannot be read: {}", report.err);
  const auto says = [&](std::string_view field) { return report.out.find(field) != std::string::npos; };
  require(says(R"("damaged": false)") && says(R"("truncated": false)"), "a recording is damaged or cut short");
  // A free has no match if its allocation was dropped.
  if (!says(R"("dropped_events": 0)")) return false;
  require(says(R"("unmatched_events": 0)"), "a recording has unmatched events");
  return true;
}

}  // namespace tidemark::soak
