#include "allocator/policy.hpp"

#include <algorithm>
#include <string_view>

#include <fmt/format.h>
#include <unistd.h>

#include "tidemark/environment.hpp"
#include "tidemark/error.hpp"
#include "tidemark/units.hpp"

namespace tidemark::detail {
namespace {

/// An option's value, with the name it came in under.
template <class T>
struct Setting {
  template <class Parse>
  Setting(const std::optional<T>& given, const char* option, const char* variable, Parse parse)
      : value{given ? given : from_environment(variable, parse)}, name{given ? option : variable} {}

  std::optional<T> value;
  const char* name;
};

std::size_t limit_in_bytes(const Setting<Limit>& limit, double default_share, std::size_t whole, std::size_t page) {
  const std::size_t bytes = limit.value.value_or(Limit::share(default_share)).of(whole);
  if (bytes < page) {
    throw InvalidInput{
        fmt::format("{}: {} is less than one page of {}", limit.name, format_size(bytes), format_size(page))};
  }
  return std::min(bytes, largest_limit);
}

std::size_t installed_ram() {
  return static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES)) * static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
}

}  // namespace

Backing parse_backing(std::string_view text) {
  if (text == "pages") return Backing::pages;
  if (text == "segments") return Backing::segments;
  throw InvalidInput{fmt::format("{} is not a backing: write pages or segments", quote(text))};
}

Policy resolve_policy(const RuntimeOptions& options, const DeviceInfo& device, MemoryKind kind) {
  const Setting debug{options.debug, "debug", "TIDEMARK_DEBUG", parse_switch};
  Policy policy{
      .kind = kind,
      .max_cached = Setting{options.max_cached, "max_cached", "TIDEMARK_MAX_CACHED", parse_size}.value,
      .cross_stream_waits =
          Setting{options.cross_stream_waits, "cross_stream_waits", "TIDEMARK_CROSS_STREAM_WAITS", parse_switch}
              .value.value_or(true),
      // The checker knows nothing of pageable memory.
      .debug = debug.value.value_or(false) && kind != MemoryKind::pageable,
      .held_at_exit = options.held_at_exit,
  };
  if (policy.debug) policy.red_zone = 4_KiB;
  if (kind != MemoryKind::device) {
    const Setting limit{options.host_limit, "host_limit", "TIDEMARK_HOST_LIMIT", Limit::parse};
    policy.limit = limit_in_bytes(limit, 0.5, installed_ram(), device.page_size);
    return policy;
  }

  const Setting limit{options.limit, "limit", "TIDEMARK_LIMIT", Limit::parse};
  policy.limit = std::min(limit_in_bytes(limit, 1, device.capacity, device.page_size), device.capacity);

  const Setting backing{options.backing, "backing", "TIDEMARK_BACKING", parse_backing};
  policy.backing = backing.value.value_or(device.virtual_memory && !policy.debug ? Backing::pages : Backing::segments);
  if (policy.backing == Backing::pages && policy.debug) {
    throw InvalidInput{
        fmt::format("{}: {} needs segments, as compute-sanitizer sees blocks only in those", backing.name, debug.name)};
  }
  if (policy.backing == Backing::pages && !device.virtual_memory) {
    throw InvalidInput{
        fmt::format("{}: {} has no virtual memory, so it can only use segments", backing.name, device.name)};
  }

  const Setting overflow{options.overflow, "overflow", "TIDEMARK_OVERFLOW", parse_size};
  policy.overflow = overflow.value.value_or(0);
  if (policy.overflow != 0 && policy.backing != Backing::pages) {
    throw InvalidInput{fmt::format("{}: only pages can move, and the backing is segments{}", overflow.name,
                                   policy.debug ? fmt::format(", which {} needs", debug.name) : "")};
  }
  if (policy.overflow > installed_ram()) {
    throw InvalidInput{fmt::format("{}: {} is more than the machine's {} of RAM", overflow.name,
                                   format_size(policy.overflow), format_size(installed_ram()))};
  }
  return policy;
}

}  // namespace tidemark::detail
