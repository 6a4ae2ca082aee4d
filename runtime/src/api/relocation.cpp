// The calls of a Runtime that decide what is on the device.

#include <algorithm>

#include <fmt/format.h>

#include "tidemark/events/annotations.hpp"
#include "tidemark/events/provenance.hpp"
#include "tidemark/runtime.hpp"

#include "allocator/locked_pool.hpp"
#include "allocator/pool_totals.hpp"
#include "api/calls.hpp"
#include "api/describe.hpp"
#include "api/internals.hpp"
#include "relocation/block_names.hpp"

namespace tidemark {
namespace {

template <class Change>
void change_block(const Runtime& runtime, const char* call, const void* address, Change change) {
  detail::Pool& pool = detail::Internals::core(runtime)->allocator.pool(MemoryKind::device);
  if (detail::LockedPool{pool}.with_block(address, change)) return;
  throw InvalidInput{fmt::format("{}: {} is in no live device block of this runtime on {}", call, address,
                                 runtime.device().info().name)};
}

}  // namespace

// NOLINTBEGIN(readability-make-member-function-const): they change what the handle stands for

void Runtime::set_limit(Limit limit) {
  const CallScope scope{calls::set_limit};
  const std::size_t capacity = device().info().capacity;
  const std::size_t bytes = std::min(limit.of(capacity), capacity);
  scope.describe([&](CallLine& line) { describe(line, device()).argument("bytes", bytes); });
  detail::Internals::core(*this)->residency.set_limit(bytes);
}

void Runtime::advise(const void* address, Advice advice) {
  const CallScope scope{calls::advise};
  scope.describe([&](CallLine& line) { describe(line, device()).argument("address", address); });
  change_block(*this, "advise", address,
               [&](detail::AllocationInfo& block, const void* /*start*/) { block.marks.advice = advice; });
  detail::Internals::core(*this)->residency.overflow().reconsider();
}

void Runtime::advise_all(std::string_view name, Advice advice) {
  const CallScope scope{calls::advise};
  scope.describe([&](CallLine& line) { describe(line, device()).argument("name", name); });
  if (name.empty()) throw InvalidInput{"advise_all: the name is empty"};
  detail::Internals::core(*this)->residency.overflow().advise_all(name, advice);
}

void Runtime::categorize(const void* address, Category category) {
  const CallScope scope{calls::categorize};
  scope.describe([&](CallLine& line) { describe(line, device()).argument("address", address); });
  change_block(*this, "categorize", address, [&](detail::AllocationInfo& block, const void* start) {
    events::Attribution attribution = events::attribution_of(block.provenance);
    attribution.category = category;
    block.provenance = events::intern(attribution);
    events::classify(start, category, {});
  });
}

bool Runtime::has_name(std::string_view name) const {
  const detail::LockedPool pool{detail::Internals::core(*this)->allocator.pool(MemoryKind::device)};
  const auto locks = pool.state().caches().lock_all();
  bool is_found = false;
  detail::for_each_span(pool.state(), [&](detail::Zone /*zone*/, const detail::Span& span) {
    is_found = is_found || (span.state == detail::Span::State::live && detail::has_name(span.info, name));
  });
  return is_found;
}

std::size_t Runtime::sleep(const SleepOptions& options) {
  const CallScope scope{calls::sleep};
  describe(scope, device());
  return scope.result(detail::Internals::core(*this)->residency.sleep(options));
}

std::size_t Runtime::wake(const std::vector<std::string>& names) {
  const CallScope scope{calls::wake};
  describe(scope, device());
  return scope.result(detail::Internals::core(*this)->residency.wake(names));
}

// NOLINTEND(readability-make-member-function-const)

}  // namespace tidemark
