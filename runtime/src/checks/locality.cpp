// The public calls on locality, and their words.

#include <array>

#include <fmt/format.h>

#include "tidemark/call.hpp"
#include "tidemark/checks.hpp"
#include "tidemark/extension.hpp"
#include "tidemark/units.hpp"

#include "api/describe.hpp"
#include "api/internals.hpp"
#include "locality/verdict.hpp"

namespace tidemark {
namespace {

using detail::Internals;

const Call locality_call{"check_locality", CallKind::api};
const Call mode_call{"set_locality_mode", CallKind::api};
const Call sites_call{"locality_sites", CallKind::api};
const Call report_call{"locality_report", CallKind::api};

std::string explain(const detail::PointerVerdict& found) {
  std::string text{to_string(found.verdict)};
  if (!found.block || !found.block->live) return text;
  const detail::PointerLookup& block = *found.block;
  text += fmt::format(", at offset {} of a block of {} bytes", block.offset, block.requested);
  return block.label != Label{} ? text + " labelled " + quote(block.label.text()) : text;
}

std::string format_site(const LocalitySite& site) {
  std::string text = site.file.empty() ? "elsewhere" : fmt::format("{}:{}", site.file, site.line);
  const char* separator = ": ";
  for (std::size_t i = 0; i < locality_count; ++i) {
    if (site.verdicts[i] == 0) continue;
    text += fmt::format("{}{} {}", separator, format_count(site.verdicts[i]), to_string(static_cast<Locality>(i)));
    separator = ", ";
  }
  return site.label != Label{} ? fmt::format("{} ({})", text, quote(site.label.text())) : text;
}

std::string format_bounce(const Bounce& bounce) {
  return fmt::format("{}:{}: {} in {} {} of {}", bounce.where.file_name(), bounce.where.line(),
                     format_size(bounce.bytes), format_count(bounce.transfers),
                     bounce.transfers == 1 ? "copy" : "copies",
                     bounce.label != Label{} ? quote(bounce.label.text()) : "buffers with no label");
}

template <class Item>
std::string section(const std::string& title, const std::vector<Item>& items, std::string (*format)(const Item&)) {
  std::string text = title + (items.empty() ? ": none\n" : ":\n");
  for (const Item& item : items) text += "  " + format(item) + '\n';
  return text;
}

Locality check(const void* pointer, std::size_t bytes, const Stream& stream, std::source_location where, bool strict) {
  const CallScope scope{locality_call};
  scope.describe([&](CallLine& line) {
    describe(line, Internals::state(stream)).argument("pointer", pointer).argument("bytes", bytes);
  });
  detail::Core& core = *Internals::state(stream).core;
  core.allocator.require_own_process();
  const LocalityMode mode = core.checks.locality_mode;
  if (mode == LocalityMode::off) return Locality::unknown;

  const detail::PointerVerdict found = find_locality(core.allocator, pointer, bytes);
  core.checks.count(where.file_name(), where.line(), found.verdict, found.block ? found.block->label : Label{}, where);
  if (events::wanted()) [[unlikely]] {
    core.checks.report_total(where, found.verdict, core.reporter);
  }
  scope.describe([&](CallLine& line) { line.result(to_string(found.verdict)); });
  if (is_usable(found.verdict) || (!strict && mode != LocalityMode::throw_error)) return found.verdict;
  throw CheckFailed{fmt::format("{}:{}: stream {} on {} cannot use {} bytes at {}: {}", where.file_name(), where.line(),
                                quote(stream.name()), core.allocator.device().info().name, bytes, pointer,
                                explain(found))};
}

}  // namespace

std::string_view to_string(Locality verdict) {
  static constexpr std::array<std::string_view, locality_count> names{
      "local",        "peer",  "pinned_host",   "managed", "pageable",
      "other_device", "freed", "out_of_bounds", "unknown", "asleep"};
  return names.at(static_cast<std::size_t>(verdict));
}

void set_locality_mode(const RuntimeRef& runtime, LocalityMode mode) {
  const CallScope scope{mode_call};
  scope.describe([&](CallLine& line) { describe(line, runtime.device()).argument("mode", mode); });
  Internals::core(runtime)->checks.locality_mode = mode;
}

Locality check_locality(const void* pointer, std::size_t bytes, const Stream& stream, std::source_location where) {
  return check(pointer, bytes, stream, where, false);
}

void detail::require_locality(const void* pointer, std::size_t bytes, const Stream& stream,
                              std::source_location where) {
  check(pointer, bytes, stream, where, true);
}

std::vector<LocalitySite> locality_sites(const RuntimeRef& runtime) {
  const CallScope scope{sites_call};
  describe(scope, runtime.device());
  return Internals::core(runtime)->checks.sites();
}

std::string locality_report(const RuntimeRef& runtime) {
  const CallScope scope{report_call};
  describe(scope, runtime.device());
  return section("Pointers checked on " + runtime.device().info().name, locality_sites(runtime), format_site) +
         section("Buffers that keep bouncing between host and device",
                 Internals::core(runtime)->residency.counters().stats().bounces, format_bounce);
}

}  // namespace tidemark
