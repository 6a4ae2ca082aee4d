#include "inject/tracker/pageable_copies.hpp"

#include <algorithm>

#include "tidemark/limit_notice.hpp"
#include "tidemark/recording/event.hpp"

#include "base/hash.hpp"

namespace tidemark::inject {
namespace {

/// Copies are all taken to be a loop's once one part in so many of their bytes has shown it. So a few small tensors
/// that share a temporary do not condemn the loading of a model.
constexpr std::uint64_t parts_per_evidence = 4;

constinit LimitNotice copy_sites_full;

/// The driver first waits for the stream's earlier work, which pinning would not save. These are the times of a slow
/// machine. A download is slower because it often touches its pages for the first time.
std::chrono::nanoseconds longest_plausible(const CopyFacts& copy) {
  constexpr std::chrono::microseconds latency{25};
  const double bytes_per_nanosecond = copy.is_upload ? 4 : 1.5;
  return latency +
         std::chrono::nanoseconds{static_cast<std::int64_t>(static_cast<double>(copy.bytes) / bytes_per_nanosecond)};
}

/// The entry for `key`, or for `fallback` if that is new and the table is full.
template <class Table>
Table::value_type& bounded_entry(Table& table, std::size_t limit, const typename Table::key_type& key,
                                 const typename Table::key_type& fallback) {
  const bool has_room = table.size() < limit || table.contains(key);
  if (!has_room) copy_sites_full.send(limit, "sites of pageable copies", "new ones are known only by their library");
  return *table.try_emplace(has_room ? key : fallback).first;
}

}  // namespace

PageableCopies::PageableCopies(Label device, DeferredCalls& calls)
    : reporter_{device, [this, &calls](const events::BufferReporter::IsMissing& /*has no buffers*/) {
                  const auto access = calls.access();
                  for (const auto& [key, totals] : totals_) {
                    if (totals.once.count > 0) reporter_.checked(totals.once);
                    if (totals.repeated.count > 0) reporter_.checked(totals.repeated);
                  }
                  return true;
                }} {}

PageableCopies::Totals& PageableCopies::totals_of(const events::Origin& origin) {
  const std::uint64_t label = events::word_of(origin.label);
  auto& [key, totals] = bounded_entry(totals_, max_totals, {label, origin.provenance, origin.scope}, {label, {}, {}});
  if (totals.once.verdict == Label{}) {
    const events::Origin site{
        .label = origin.label, .where = {}, .scope = std::get<ScopePath>(key), .provenance = std::get<Provenance>(key)};
    totals = {{.origin = site, .verdict = recording::pageable_copy},
              {.origin = site, .verdict = recording::repeated_pageable_copy}};
  }
  return totals;
}

void PageableCopies::add(const CopyFacts& copy, const events::Origin& origin, std::chrono::nanoseconds waited) {
  const std::uint64_t label = events::word_of(origin.label);
  Site& site =
      bounded_entry(sites_, max_sites, {label, origin.provenance, copy.is_upload}, {label, {}, copy.is_upload}).second;
  Cost& held = site.held[&totals_of(origin)];
  ++held.count;
  held.bytes += copy.bytes;
  held.duration += std::min(waited, longest_plausible(copy));
  site.held_bytes += copy.bytes;

  if (!site.detector.shows_a_loop(copy)) return;
  site.evidence_bytes += copy.bytes;
  if (parts_per_evidence * site.evidence_bytes >= site.held_bytes) report(site, true);
}

void PageableCopies::settle() {
  // What is left at a site that has mostly been in a loop is the end of that loop.
  for (auto& [key, site] : sites_) report(site, site.repeated_bytes > site.held_bytes);
}

void PageableCopies::report(Site& site, bool is_loop) {
  for (const auto& [totals, cost] : site.held) {
    events::CheckTotal& total = is_loop ? totals->repeated : totals->once;
    total.count += cost.count;
    total.bytes += cost.bytes;
    total.duration += cost.duration;
    reporter_.checked(total);
  }
  if (is_loop) site.repeated_bytes += site.held_bytes;
  site.held.clear();
  site.held_bytes = site.evidence_bytes = 0;
}

}  // namespace tidemark::inject
