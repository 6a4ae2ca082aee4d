#include "tidemark/constant_cache.hpp"

#include <algorithm>
#include <mutex>
#include <utility>

#include <fmt/format.h>

#include "tidemark/call.hpp"
#include "tidemark/events.hpp"

#include "api/internals.hpp"
#include "buffers/buffer_state.hpp"
#include "storage/constant_table.hpp"

namespace tidemark {
namespace {

using detail::Internals;

const Call make_cache_call{"make_constant_cache", CallKind::api};
const Call release_call{"release_constant_cache", CallKind::api};
const Call get_call{"get_constant", CallKind::api};
const Call purge_call{"purge_constants", CallKind::api};
const Call stats_call{"constant_stats", CallKind::api};

constexpr Sample::Metric bytes_metric{"tidemark_cache_bytes", "Device memory that a cache of constants holds."};
constexpr Sample::Metric entries_metric{"tidemark_cache_entries", "Entries in a cache of constants."};

}  // namespace

/// The lock order is `building`, the residency lock, and then the table's lock. An upload may run short of memory and
/// clear the table, from this thread or another. So concurrent misses are serialised by `building`, and not by the
/// table's lock.
struct [[gnu::visibility("hidden")]] ConstantCache::State {
  State(std::shared_ptr<detail::Core> owner, std::size_t max_bytes, Label cache_name)
      : core{std::move(owner)}, name{cache_name}, table{max_bytes} {}

  detail::ConstantTable& checked() {
    core->allocator.require_own_process();
    return table;
  }

  AnyBuffer upload(ElementType type, std::span<const std::byte> contents, const Stream& stream) const {
    if (contents.size() % element_size(type) != 0) {
      throw InvalidInput{
          fmt::format("{} bytes are not a whole number of {} elements", contents.size(), to_string(type))};
    }
    const AnyBuffer constant = Internals::buffer(detail::BufferState::create(
        core, type, contents.size() / element_size(type), {.label = name, .in_workspace = false, .where = {}}));
    std::ranges::copy(contents, constant.overwrite_bytes(host).data());
    constant.freeze(stream);
    return constant;
  }

  MemoryReport report() const {
    const ConstantStats stats = table.stats();
    const std::string cache{name.text()};
    const DeviceInfo& device = core->allocator.device().info();
    return {.device = device.name,
            .model = device.model,
            .uuid = device.uuid,
            .caches = {{.name = cache, .hits = stats.hits, .misses = stats.misses}},
            .samples = {{bytes_metric, {{"cache", cache}}, stats.bytes},
                        {entries_metric, {{"cache", cache}}, stats.entries}}};
  }

  const std::shared_ptr<detail::Core> core;
  const Label name;
  std::mutex building;
  detail::ConstantTable table;
  const detail::ResidencyManager::CacheRegistration registration{core->residency, [this] { table.clear(); }};
  const MemorySource source{[this] { return report(); }};
};

ConstantCache::ConstantCache(const RuntimeRef& runtime, std::size_t max_bytes, Label name) {
  const CallScope scope{make_cache_call};
  state_ = std::make_unique<State>(Internals::core(runtime), max_bytes, name);
}

ConstantCache::~ConstantCache() {
  if (state_->core->allocator.forked()) {
    [[maybe_unused]] const State* parents = state_.release();
    return;
  }
  const CallScope scope{release_call};
  events::flush();  // for its last figures
  state_.reset();
}

AnyBuffer ConstantCache::get(ElementType type, std::span<const std::byte> contents, const Stream& stream) {
  return get(type, contents, [&] { return std::vector(contents.begin(), contents.end()); }, stream);
}

AnyBuffer ConstantCache::get(ElementType type, std::span<const std::byte> key,
                             const std::function<std::vector<std::byte>()>& make, const Stream& stream) {
  const CallScope scope{get_call};
  detail::ConstantTable& table = state_->checked();
  Internals::state(stream).timeline_in(state_->core->allocator);

  const detail::ConstantTable::Key wanted{type, {reinterpret_cast<const char*>(key.data()), key.size()}};
  if (const auto found = table.find(wanted)) return *found;

  const std::scoped_lock turn{state_->building};
  if (const auto built_meanwhile = table.find(wanted)) return *built_meanwhile;
  const AnyBuffer constant = state_->upload(type, make(), stream);
  table.add(wanted, constant);
  return constant;
}

void ConstantCache::purge() {
  const CallScope scope{purge_call};
  state_->checked().clear();
}

ConstantStats ConstantCache::stats() const {
  const CallScope scope{stats_call};
  return state_->checked().stats();
}

}  // namespace tidemark
