#include "inject/tracker/copy_counters.hpp"

#include <array>

#include "tidemark/limit_notice.hpp"
#include "tidemark/recording/event.hpp"
#include "tidemark/units.hpp"

namespace tidemark::inject {
namespace {

constexpr Sample::Metric copies_total{"tidemark_copies_total", "Copies that the driver was asked for."};
constexpr Sample::Metric copied_bytes{"tidemark_copied_bytes_total", "The bytes of those copies."};

constexpr std::array direction_names{"upload", "download", "peer", "device", "host"};

/// A model's tensors each get a copy as it is moved, and perhaps one or two more as checkpoints are loaded over them.
constexpr std::uint64_t copies_outside_a_loop = 3;
constexpr std::size_t max_remembered_addresses = 65'536;
constinit LimitNotice copy_addresses_full;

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
  const bool is_on_host =
      end.side == CopyEnd::Side::either ? caller.is_host_memory(end.address) : end.side == CopyEnd::Side::host;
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

CopyCounters::CopyCounters(Label device, std::mutex& guard)
    : reporter_{device, [this, &guard](const events::BufferReporter::IsMissing& /*has no buffers*/) {
                  const std::scoped_lock lock{guard};
                  for (const auto& [site, total] : pageable_) reporter_.checked(total);
                  return true;
                }} {}

void CopyCounters::count(Route route, std::size_t bytes) {
  Total& total = totals_[{route, size_class(bytes)}];
  ++total.copies;
  total.bytes += bytes;
}

// A loop copies to the same device address again, whether it keeps a buffer or gets one from an allocator each time.
// Timing could not tell a loop from loading a model, which may take minutes. An array has no address, so the host
// address is used instead.
bool CopyCounters::repeats(const Copy& copy, Route::Direction direction) {
  const bool is_upload = direction == Route::Direction::upload;
  const Address on_device = is_upload ? copy.to.address : copy.from.address;
  const Address on_host = is_upload ? copy.from.address : copy.to.address;
  auto& counts = is_upload ? uploads_to_ : downloads_from_;
  if (counts.size() == max_remembered_addresses) {
    copy_addresses_full.send(max_remembered_addresses, "addresses of pageable copies",
                             "they are forgotten, and a repeated copy may count as a first one");
    counts.clear();
  }
  return ++counts[on_device != 0 ? on_device : on_host] > copies_outside_a_loop;
}

void CopyCounters::flag_pageable(const Copy& copy, Route::Direction direction, const events::Origin& origin) {
  const bool is_repeat = repeats(copy, direction);
  events::CheckTotal& total = pageable_[{origin.label.text(), origin.scope, is_repeat}];
  if (total.count == 0) {
    total = {.origin = origin, .verdict = is_repeat ? recording::repeated_pageable_copy : recording::pageable_copy};
  }
  ++total.count;
  reporter_.checked(total);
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
