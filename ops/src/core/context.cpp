#include "core/context.hpp"

#include <string>

#include "tidemark/environment.hpp"

namespace tidemark::ops {
namespace {

const Call settings_call{"ops.settings", CallKind::api};
const Call configure_call{"ops.configure", CallKind::api};
const Call stats_call{"ops.stats", CallKind::api};

constexpr std::size_t tad_cache_bytes = 64_MiB;

constexpr Sample::Metric copies_metric{"tidemark_op_copies_total",
                                       "Operands copied because of their layout, their type or an overlap."};
constexpr Sample::Metric copied_metric{"tidemark_op_copied_bytes_total", "The size of those copies."};
constexpr Sample::Metric reused_metric{"tidemark_op_reused_temporaries_total",
                                       "Results that took over the memory of a temporary."};
constexpr Sample::Metric dropped_metric{"tidemark_op_timings_dropped_total",
                                        "Ops that were to be timed on the device, and were not."};

DeviceTiming parse_timing(std::string_view text) {
  if (text == "off") return DeviceTiming::off;
  if (text == "sampled") return DeviceTiming::sampled;
  if (text == "every_call") return DeviceTiming::every_call;
  throw InvalidInput{quote(text) + " is not off, sampled or every_call"};
}

}  // namespace

DeviceTiming default_device_timing() {
  return from_environment("TIDEMARK_DEVICE_TIMING", parse_timing).value_or(DeviceTiming::sampled);
}

std::shared_ptr<Context> Context::of(const RuntimeRef& runtime) {
  const auto make = [](const RuntimeRef& on) -> std::shared_ptr<Extension> { return std::make_shared<Context>(on); };
  return std::static_pointer_cast<Context>(tidemark::detail::runtime_extension(runtime, make));
}

Context::Context(const RuntimeRef& runtime) : runtime_{runtime}, tads_{runtime, tad_cache_bytes, "tad"} {}

Settings Context::settings() const {
  const std::scoped_lock lock{mutex_};
  return settings_;
}

void Context::configure(const Settings& settings) {
  const std::scoped_lock lock{mutex_};
  settings_ = settings;
  ++version_;
}

void Context::count_copy(const OpName& op, std::size_t bytes) {
  const std::scoped_lock lock{mutex_};
  Copies& copies = copies_[op.label.text()];
  ++copies.count;
  copies.bytes += bytes;
}

void Context::count_lookup(std::string_view cache, bool hit) {
  const std::scoped_lock lock{mutex_};
  CacheStats& lookups = lookups_[cache];
  ++(hit ? lookups.hits : lookups.misses);
}

std::vector<CacheStats> Context::caches() const {
  const std::scoped_lock lock{mutex_};
  std::vector<CacheStats> caches;
  caches.reserve(lookups_.size());
  for (const auto& [name, lookups] : lookups_) caches.push_back({std::string{name}, lookups.hits, lookups.misses});
  return caches;
}

Stats Context::stats() {
  Stats stats{.reused_temporaries = reused_, .caches = caches(), .device_times = timer_.figures().ops};
  const std::scoped_lock lock{mutex_};
  for (const auto& [op, copies] : copies_) {
    stats.copies += copies.count;
    stats.copied_bytes += copies.bytes;
  }
  return stats;
}

MemoryReport Context::report() {
  auto [times, dropped] = timer_.figures();
  const DeviceInfo& device = runtime_.device().info();
  MemoryReport report{.device = device.name,
                      .model = device.model,
                      .uuid = device.uuid,
                      .caches = caches(),
                      .samples = {{reused_metric, {}, reused_}, {dropped_metric, {}, dropped}},
                      .op_times = std::move(times)};
  const std::scoped_lock lock{mutex_};
  for (const auto& [op, copies] : copies_) {
    report.samples.push_back({copies_metric, {{"op", std::string{op}}}, copies.count});
    report.samples.push_back({copied_metric, {{"op", std::string{op}}}, copies.bytes});
  }
  return report;
}

Settings settings(const RuntimeRef& runtime) {
  const CallScope scope{settings_call};
  return Context::of(runtime)->settings();
}

void configure(const RuntimeRef& runtime, const Settings& settings) {
  const CallScope scope{configure_call};
  Context::of(runtime)->configure(settings);
}

Stats stats(const RuntimeRef& runtime) {
  const CallScope scope{stats_call};
  return Context::of(runtime)->stats();
}

}  // namespace tidemark::ops
