#include "locality/check_state.hpp"

#include <algorithm>
#include <utility>

#include "tidemark/environment.hpp"
#include "tidemark/units.hpp"

namespace tidemark::detail {
namespace {

constexpr Sample::Metric checks_total{"tidemark_locality_checks_total", "Pointers checked against a stream's device."};

LocalityMode parse_mode(std::string_view text) {
  if (text == "off") return LocalityMode::off;
  if (text == "pointers") return LocalityMode::pointers;
  if (text == "count") return LocalityMode::count;
  if (text == "throw") return LocalityMode::throw_error;
  throw InvalidInput{quote(text) + " is not off, pointers, count or throw"};
}

std::uint64_t unusable(const LocalitySite& site) {
  std::uint64_t sum = 0;
  for (std::size_t i = 0; i < locality_count; ++i) sum += is_usable(static_cast<Locality>(i)) ? 0 : site.verdicts[i];
  return sum;
}

}  // namespace

CheckState::CheckState()
    : locality_mode{from_environment("TIDEMARK_CHECK_LOCALITY", parse_mode).value_or(LocalityMode::pointers)},
      finite{from_environment("TIDEMARK_CHECK_FINITE", parse_switch).value_or(false)} {}

events::CheckTotal CheckState::Site::total(Locality verdict) const {
  const bool usable = is_usable(verdict);
  return {.origin = {.label = usable ? Label{} : label, .where = first},
          .verdict = to_string(verdict),
          .usable = usable,
          .count = verdicts[static_cast<std::size_t>(verdict)]};
}

CheckState::Site& CheckState::site_for(std::string_view file, std::uint32_t line, std::source_location where) {
  if (const auto known = sites_.find(std::tuple{line, file}); known != sites_.end()) return known->second;
  if (sites_.size() >= LocalitySite::max_count) {
    sites_full_.send(LocalitySite::max_count, "lines that check locality",
                     "new ones are counted together as elsewhere");
    return sites_[{}];
  }
  return sites_[{line, std::string{file}}] = {{.file = std::string{file}, .line = line}, where};
}

void CheckState::count(std::string_view file, std::uint32_t line, Locality verdict, Label label,
                       std::source_location where) {
  const std::scoped_lock lock{mutex_};
  Site& site = site_for(file, line, where);
  ++site.verdicts[static_cast<std::size_t>(verdict)];
  if (!is_usable(verdict) && label != Label{}) site.label = label;
}

void CheckState::report_total(std::source_location where, Locality verdict, const events::BufferReporter& reporter) {
  const std::scoped_lock lock{mutex_};
  reporter.checked(site_for(where.file_name(), where.line(), where).total(verdict));
}

void CheckState::report_totals(const events::BufferReporter& reporter) const {
  const std::scoped_lock lock{mutex_};
  for (const auto& [key, site] : sites_) {
    for (std::size_t i = 0; i < locality_count; ++i) {
      if (site.verdicts[i] != 0) reporter.checked(site.total(static_cast<Locality>(i)));
    }
  }
}

std::vector<LocalitySite> CheckState::sites() const {
  std::vector<LocalitySite> sites;
  const std::scoped_lock lock{mutex_};
  sites.reserve(sites_.size());
  for (const auto& [key, site] : sites_) sites.push_back(static_cast<const LocalitySite&>(site));
  std::ranges::stable_sort(sites, std::greater{}, unusable);
  return sites;
}

void CheckState::add_samples(std::vector<Sample>& samples) const {
  const std::scoped_lock lock{mutex_};
  for (std::size_t i = 0; i < locality_count; ++i) {
    Sample sample{checks_total, {{"verdict", std::string{to_string(static_cast<Locality>(i))}}}};
    for (const auto& [key, site] : sites_) sample.value += site.verdicts[i];
    samples.push_back(std::move(sample));
  }
}

}  // namespace tidemark::detail
