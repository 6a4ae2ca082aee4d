#include "calls/call.hpp"

#include <algorithm>
#include <atomic>
#include <optional>

#include "tidemark/calls/clock.hpp"
#include "tidemark/calls/figures.hpp"
#include "tidemark/calls/inline_call_scope.hpp"
#include "tidemark/limit_notice.hpp"

#include "base/locks.hpp"
#include "base/text.hpp"
#include "calls/line.hpp"
#include "calls/nvtx.hpp"

namespace tidemark {
namespace {

using detail::scope_flags;
using detail::ScopeFlag;

constexpr std::uint32_t overflow_index = 0;
auto& names = *new std::vector<CallName>{{"(too many calls)", CallKind::application}};  // guarded by table_mutex
constinit LimitNotice call_names_full;

void set_scope_flag(std::uint8_t flag, bool on) noexcept {
  if (on) {
    scope_flags.fetch_or(flag, std::memory_order_relaxed);
  } else {
    scope_flags.fetch_and(static_cast<std::uint8_t>(~flag), std::memory_order_relaxed);
  }
}

std::uint32_t index_of(const std::string& name, CallKind kind) {
  std::unique_lock lock{table_mutex};
  auto entry = std::ranges::find(names, name, &CallName::text);
  if (entry == names.end() && names.size() < Call::max_count) entry = names.insert(entry, {name, kind});
  if (entry != names.end()) return static_cast<std::uint32_t>(entry - names.begin());

  lock.unlock();
  call_names_full.send(Call::max_count, "call names", "new ones are counted together as \"(too many calls)\"");
  return overflow_index;
}

}  // namespace

constinit std::atomic<std::uint8_t> detail::scope_flags{ScopeFlag::timed | ScopeFlag::calls_out};

std::vector<CallName> call_names() {
  const std::scoped_lock lock{table_mutex};
  return names;
}

std::string call_name(std::uint32_t index) {
  const std::scoped_lock lock{table_mutex};
  return names[index].text;
}

void set_timing(bool on) noexcept { set_scope_flag(ScopeFlag::timed, on); }

void set_logging(bool on) noexcept { set_scope_flag(ScopeFlag::logged, on); }

Call::Call(std::string_view name, CallKind kind) {
  const std::string text = printable(cut(name, max_bytes));
  index_ = index_of(text, kind);
  nvtx_name_ = nvtx::register_name(text.c_str());
}

// Anything that takes a further call is left to the general functions, so these two have no registers to save. The
// clock is read last at the start and first at the end, so that neither a tool nor the log is measured.

CallScope::CallScope(const Call& call) noexcept
    : thread_{this_thread_figures}, index_{call.index_}, duties_{scope_flags.load(std::memory_order_relaxed)} {
  if (thread_ == nullptr || duties_ > ScopeFlag::timed) [[unlikely]] {
    begin_in_general(call);
    return;
  }
  exceptions_ = *thread_->exceptions_in_flight;
  if (duties_ == ScopeFlag::timed) start_ = Clock::counter();
}

CallScope::~CallScope() {
  if (duties_ > ScopeFlag::timed || failed_ || *thread_->exceptions_in_flight > exceptions_) [[unlikely]] {
    end_in_general(__builtin_return_address(0));
  } else if (duties_ == ScopeFlag::timed) {
    thread_->calls[index_].record(call_clock, start_, Clock::counter());
  } else {
    thread_->calls[index_].untimed.add(1);
  }
}

[[gnu::noinline]] void CallScope::begin_in_general(const Call& call) noexcept {
  if (thread_ == nullptr) thread_ = adopt_figures();
  if ((duties_ & ScopeFlag::calls_out) != 0 && !nvtx::has_tool() && call_clock.uses_counter())
    set_scope_flag(ScopeFlag::calls_out, false);
  exceptions_ = *thread_->exceptions_in_flight;
  nvtx::push(call.nvtx_name_);
  if ((duties_ & ScopeFlag::logged) != 0) line_ = begin_line(index_);
  if ((duties_ & ScopeFlag::timed) != 0) start_ = call_clock.now();
}

[[gnu::noinline]] void CallScope::end_in_general(const void* caller) noexcept {
  Figures& figures = thread_->calls[index_];
  std::optional<std::uint64_t> nanoseconds;
  if ((duties_ & ScopeFlag::timed) != 0) {
    const std::uint64_t end = call_clock.now();
    figures.record(call_clock, start_, end);
    nanoseconds = call_clock.nanoseconds_between(start_, end);
  } else {
    figures.untimed.add(1);
  }
  const bool failed = failed_ || *thread_->exceptions_in_flight > exceptions_;
  if (failed) figures.errors.add(1);
  if (line_ != nullptr) end_line(line_, nanoseconds, failed, caller);
  nvtx::pop();
}

}  // namespace tidemark
