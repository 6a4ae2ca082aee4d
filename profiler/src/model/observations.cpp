#include "model/observations.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace tidemark::recording {
namespace {

/// The sum that `entry` is to be added to; null if it is the first with its key, and has become that sum.
template <class Sums>
auto* sum_for(Sums& sums, const typename Sums::key_type& key, const auto& entry, const char* what) {
  const auto found = sums.find(key);
  if (found == sums.end()) {
    require_at_most(sums.size() + 1, max_entries, what);
    sums.emplace(key, entry);
  }
  return found != sums.end() ? &found->second : nullptr;
}

template <class Sums>
auto list_of(const Sums& sums) {
  std::vector<typename Sums::mapped_type> list;
  list.reserve(sums.size());
  for (const auto& [key, sum] : sums) list.push_back(sum);
  return list;
}

}  // namespace

void Observations::apply(const LocalityChecked& checked) {
  const std::tuple key{checked.origin, checked.verdict, checked.usable, checked.device};
  if (checked.duration < Time{} || checked.duration > max_time) throw_out_of_range("duration");
  if (auto* const sum = sum_for(locality_, key, checked, "locality findings")) {
    count_up(sum->count, checked.count);
    count_up(sum->bytes, checked.bytes);
    sum->duration = std::min(sum->duration + checked.duration, max_time);
  }
}

void Observations::apply(const Bounced& bounced) {
  if (auto* const sum = sum_for(bounces_, {bounced.origin, bounced.device}, bounced, "lines that bounce")) {
    count_up(sum->transfers, bounced.transfers);
    count_up(sum->bytes, bounced.bytes);
  }
}

void Observations::apply(const Moved& moved) {
  if (moved.kind > Moved::Kind::stall) throw_out_of_range("kind of move");
  if (moved.stalled < Time{} || moved.stalled > max_time) throw_out_of_range("duration");
  if (auto* const sum = sum_for(moves_, {moved.heap, moved.kind, moved.owner, moved.cause}, moved, "sums of moves")) {
    count_up(sum->count, moved.count);
    count_up(sum->bytes, moved.bytes);
    sum->stalled = std::min(sum->stalled + moved.stalled, max_time);
  }
}

void Observations::apply(const Refused& refused, Time now) {
  require_at_most(refused.explanation.size(), max_text_bytes, "bytes in a text");
  OomEvent oom{.time = before(now, refused.ago), .what = refused};
  oom.what.ago = {};
  const auto place = std::ranges::upper_bound(oom_events_, oom.time, {}, &OomEvent::time);
  oom_events_.insert(place, std::move(oom));
  // The first stays, since the others often only follow from it.
  if (oom_events_.size() > kept_oom_events) oom_events_.erase(oom_events_.begin() + 1);
}

void Observations::apply(const HoldersFound& found) {
  if (found.occasion > HoldersFound::Occasion::request) throw_out_of_range("occasion");
  require_at_most(found.holders.size(), max_list_length, "holders");
  for (const Holder& holder : found.holders) {
    require_at_most(holder.bytes, max_heap_bytes, "bytes of a holder");
    require_at_most(holder.name.size() + holder.description.size() + holder.chain.size(), max_holder_bytes,
                    "bytes in a holder's texts");
  }
  searches_[found.occasion] = found;
}

void Observations::apply(const Reading& reading) {
  const std::size_t place = index_of(reading.series);
  if (place >= values_.size()) values_.resize(place + 1);
  values_[place] = std::isfinite(reading.value) ? std::optional{reading.value} : std::nullopt;
}

void Observations::describe(const Describe& emit, Time now) const {
  for (const auto& [key, sum] : locality_) emit(sum);
  for (const auto& [key, sum] : bounces_) emit(sum);
  for (const auto& [key, sum] : moves_) emit(sum);
  for (OomEvent oom : oom_events_) {
    oom.what.ago = now - oom.time;
    emit(std::move(oom.what));
  }
  for (const auto& [occasion, found] : searches_) emit(found);
  for (std::uint32_t number = 1; number <= values_.size(); ++number) {
    if (const auto known = value(SeriesId{number})) emit(Reading{.series = SeriesId{number}, .value = *known});
  }
}

std::vector<LocalityChecked> Observations::locality() const { return list_of(locality_); }

std::vector<Bounced> Observations::bounces() const { return list_of(bounces_); }

std::vector<Moved> Observations::moves() const { return list_of(moves_); }

std::span<const Holder> Observations::holders(HoldersFound::Occasion occasion) const noexcept {
  const auto search = searches_.find(occasion);
  return search != searches_.end() ? search->second.holders : std::span<const Holder>{};
}

std::optional<double> Observations::value(SeriesId id) const noexcept {
  return index_of(id) < values_.size() ? values_[index_of(id)] : std::nullopt;
}

}  // namespace tidemark::recording
