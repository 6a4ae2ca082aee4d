#include "tidemark/constant_cache.hpp"

#include <algorithm>
#include <mutex>
#include <utility>

#include <fmt/format.h>

#include "tidemark/call.hpp"

#include "api/internals.hpp"
#include "buffers/buffer_state.hpp"
#include "constants/constant_table.hpp"

namespace tidemark {
namespace {

using detail::Internals;

const Call make_call{"make_constant_cache", CallKind::api};
const Call release_call{"release_constant_cache", CallKind::api};
const Call get_call{"get_constant", CallKind::api};
const Call purge_call{"purge_constants", CallKind::api};
const Call stats_call{"constant_stats", CallKind::api};

constexpr Sample::Metric bytes_metric{"tidemark_constant_cache_bytes", "Device memory that constant caches hold."};
constexpr Sample::Metric entries_metric{"tidemark_constant_cache_entries", "Constants that constant caches hold."};

}  // namespace

/// Locks nest in this order: `building`, the mover's, the table's. An upload may run short of memory and so clear the
/// table, on this thread or another, which is why the table's own lock cannot be what makes racing misses take turns.
struct ConstantCache::State {
  State(std::shared_ptr<detail::Core> owner, std::size_t max_bytes) : core{std::move(owner)}, table{max_bytes} {}

  detail::ConstantTable& checked() {
    core->allocator.require_own_process();
    return table;
  }

  AnyBuffer upload(ElementType type, std::span<const std::byte> contents, const Stream& stream) const {
    const AnyBuffer constant = Internals::buffer(detail::BufferState::create(
        core, type, contents.size() / element_size(type), {.label = "constants", .in_workspace = false}));
    std::ranges::copy(contents, constant.overwrite_bytes(host).data());
    constant.freeze(stream);
    return constant;
  }

  MemoryReport report() const {
    const ConstantStats stats = table.stats();
    return {.device = core->allocator.device().info().name,
            .caches = {{.name = "constants", .hits = stats.hits, .misses = stats.misses}},
            .samples = {{.metric = bytes_metric, .value = stats.bytes},
                        {.metric = entries_metric, .value = stats.entries}}};
  }

  const std::shared_ptr<detail::Core> core;
  std::mutex building;
  detail::ConstantTable table;
  const detail::Mover::Reclaimer reclaimer{core->mover, [this] { table.clear(); }};
  const MemorySource source{[this] { return report(); }};
};

ConstantCache::ConstantCache(Runtime& runtime, std::size_t max_bytes) {
  const CallScope scope{make_call};
  state_ = std::make_unique<State>(Internals::core(runtime), max_bytes);
}

ConstantCache::~ConstantCache() {
  if (state_->core->allocator.forked()) {
    [[maybe_unused]] const State* parents = state_.release();
    return;
  }
  const CallScope scope{release_call};
  state_.reset();
}

AnyBuffer ConstantCache::get(ElementType type, std::span<const std::byte> contents, const Stream& stream) {
  const CallScope scope{get_call};
  detail::ConstantTable& table = state_->checked();
  Internals::state(stream).lane_in(state_->core->allocator);
  if (contents.size() % element_size(type) != 0) {
    throw InvalidInput{fmt::format("{} bytes are not a whole number of {} elements", contents.size(), to_string(type))};
  }

  const detail::ConstantTable::Key key{type, {reinterpret_cast<const char*>(contents.data()), contents.size()}};
  if (const auto found = table.find(key)) return *found;

  const std::scoped_lock turn{state_->building};
  if (const auto built_meanwhile = table.find(key)) return *built_meanwhile;
  const AnyBuffer constant = state_->upload(type, contents, stream);
  table.add(key, constant);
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
