#include "recorder/sampler.hpp"

#include <cmath>
#include <exception>

#include <fmt/format.h>

#include "tidemark/error.hpp"

#include "base/system.hpp"
#include "metrics/collector.hpp"

namespace tidemark::events {
namespace {

constexpr std::chrono::seconds patience_with_reading{2};

void add_series(Readings& readings, const prometheus::MetricFamily& family, const prometheus::ClientMetric& metric) {
  Readings::Name::second_type labels;
  for (const auto& [name, value] : metric.label) labels.emplace_back(name, value);
  const auto add = [&](const char* suffix, auto value) {
    readings.values.emplace_back(Readings::Name{family.name + suffix, labels}, static_cast<double>(value));
  };
  if (family.type == prometheus::MetricType::Counter) return add("", metric.counter.value);
  if (family.type == prometheus::MetricType::Gauge) return add("", metric.gauge.value);

  add("_sum", metric.histogram.sample_sum);
  add("_count", metric.histogram.sample_count);
  labels.emplace_back("le", "");
  for (const auto& bucket : metric.histogram.bucket) {
    labels.back().second = std::isinf(bucket.upper_bound) ? "+Inf" : fmt::format("{}", bucket.upper_bound);
    add("_bucket", bucket.cumulative_count);
  }
}

std::optional<Readings> read_metrics() {
  try {
    const std::vector<prometheus::MetricFamily> families = Collector{}.Collect();
    Readings readings{.moment = Moment::now()};
    for (const prometheus::MetricFamily& family : families) {
      for (const prometheus::ClientMetric& metric : family.metric) add_series(readings, family, metric);
    }
    return readings;
  } catch (const std::exception& error) {
    diagnose(std::string{"the recording lacks a reading of the metrics: "} + error.what());
    return std::nullopt;
  }
}

}  // namespace

void Sampler::start() {
  const std::scoped_lock lock{mutex_};
  if (!has_thread_) start_thread("tidemark-sample", [this] { run(); });
  on_ = has_thread_ = true;
  asked_ = begun_ + 1;
  latest_.reset();
  changed_.notify_all();
}

void Sampler::stop() {
  const std::scoped_lock lock{mutex_};
  on_ = false;
  changed_.notify_all();
}

void Sampler::refresh() {
  std::unique_lock lock{mutex_};
  if (!on_ || overdue_) return;
  const std::uint64_t reading = asked_ = begun_ + 1;
  changed_.notify_all();
  if (!changed_.wait_for(lock, patience_with_reading, [&] { return finished_ >= reading || !on_; })) overdue_ = true;
}

std::optional<Readings> Sampler::take() {
  const std::scoped_lock lock{mutex_};
  return std::exchange(latest_, std::nullopt);
}

void Sampler::run() {
  std::unique_lock lock{mutex_};
  while (on_) {
    ++begun_;
    lock.unlock();
    std::optional<Readings> readings = read_metrics();
    lock.lock();
    latest_ = std::move(readings);
    finished_ = begun_;
    overdue_ = false;
    changed_.notify_all();
    changed_.wait_for(lock, period, [&] { return asked_ > begun_ || !on_; });
  }
  has_thread_ = false;
}

}  // namespace tidemark::events
