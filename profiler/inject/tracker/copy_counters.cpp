#include "inject/tracker/copy_counters.hpp"

#include <array>

#include "tidemark/units.hpp"

namespace tidemark::inject {
namespace {

constexpr Sample::Metric copies_total{"tidemark_copies_total", "Copies that the driver was asked for."};
constexpr Sample::Metric copied_bytes{"tidemark_copied_bytes_total", "The bytes of those copies."};

constexpr std::array direction_names{"upload", "download", "peer", "device", "host"};

std::string_view size_class(std::size_t bytes) {
  if (bytes <= 64_KiB) return "small";
  return bytes <= 16_MiB ? "medium" : "large";
}

struct Found {
  MemoryKind kind{};
  const MemoryRef* ref = nullptr;

  bool is_on_host() const { return kind != MemoryKind::device && kind != MemoryKind::managed; }
};

Found look_up(const CopyEnd& end, const AddressMap& addresses, const Caller& caller) {
  if (const MemoryRef* ref = addresses.find(end.address)) return {ref->place.kind, ref};
  const bool is_on_host = end.side == CopyEnd::Side::either
                              ? caller.is_host_memory != nullptr && caller.is_host_memory(end.address)
                              : end.side == CopyEnd::Side::host;
  return {is_on_host ? MemoryKind::pageable : MemoryKind::device};
}

}  // namespace

Route route_of(const Copy& copy, const AddressMap& addresses, const Caller& caller) {
  using enum Route::Direction;
  const Found from = look_up(copy.from, addresses, caller);
  const Found to = look_up(copy.to, addresses, caller);
  // Managed memory may be anywhere, so it is on the host when the call says so.
  const bool from_host = from.is_on_host() || copy.from.side == CopyEnd::Side::host;
  const bool to_host = to.is_on_host() || copy.to.side == CopyEnd::Side::host;
  if (from_host) return {to_host ? host : upload, from.kind};
  if (to_host) return {download, to.kind};
  const bool apart = from.ref != nullptr && to.ref != nullptr && from.ref->place.device != to.ref->place.device;
  return {apart ? peer : device, MemoryKind::device};
}

void CopyCounters::count(Route route, std::size_t bytes) {
  Total& total = totals_[{route, size_class(bytes)}];
  ++total.copies;
  total.bytes += bytes;
}

void CopyCounters::add_to(MemoryReport& report) const {
  for (const auto& [key, total] : totals_) {
    const auto& [route, size] = key;
    const decltype(Sample::labels) labels{{"direction", direction_names.at(static_cast<std::size_t>(route.direction))},
                                          {"kind", std::string{to_string(route.memory)}},
                                          {"size", std::string{size}}};
    report.samples.push_back({copies_total, labels, total.copies});
    report.samples.push_back({copied_bytes, labels, total.bytes});
  }
}

}  // namespace tidemark::inject
