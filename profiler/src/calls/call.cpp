#include "calls/call.hpp"

#include <algorithm>
#include <atomic>
#include <optional>

#include "base/locks.hpp"
#include "base/text.hpp"
#include "calls/call_log.hpp"
#include "calls/clock.hpp"
#include "calls/figures.hpp"
#include "calls/line.hpp"
#include "calls/nvtx.hpp"

namespace tidemark {
namespace {

constexpr std::uint32_t overflow_index = 0;
auto& names = *new std::vector<CallName>{{"(too many calls)", CallKind::application}};  // guarded by table_mutex

constinit std::atomic<bool> timing{true};

std::uint32_t index_of(const std::string& name, CallKind kind) {
  const std::scoped_lock lock{table_mutex};
  auto entry = std::ranges::find(names, name, &CallName::text);
  if (entry == names.end() && names.size() < Call::max_count) entry = names.insert(entry, {name, kind});
  return entry == names.end() ? overflow_index : static_cast<std::uint32_t>(entry - names.begin());
}

}  // namespace

std::vector<CallName> call_names() {
  const std::scoped_lock lock{table_mutex};
  return names;
}

std::string call_name(std::uint32_t index) {
  const std::scoped_lock lock{table_mutex};
  return names[index].text;
}

void set_timing(bool on) noexcept { timing.store(on, std::memory_order_relaxed); }

Call::Call(std::string_view name, CallKind kind) {
  const std::string text = printable(cut(name, max_bytes));
  index_ = index_of(text, kind);
  nvtx_name_ = nvtx::register_name(text.c_str());
}

// The clock is read last here and first in the destructor, so that neither a tool nor the log is measured.
CallScope::CallScope(const Call& call) noexcept
    : thread_{this_thread_figures != nullptr ? this_thread_figures : adopt_figures()},
      index_{call.index_},
      exceptions_{*thread_->exceptions_in_flight} {
  nvtx::push(call.nvtx_name_);
  if (CallLog::any_open()) [[unlikely]] {
    line_ = begin_line(index_);
  }
  if (timing.load(std::memory_order_relaxed)) start_ = call_clock.now();
}

CallScope::~CallScope() {
  Figures& figures = thread_->calls[index_];
  std::uint64_t nanoseconds = 0;
  if (start_ != 0) {
    nanoseconds = call_clock.nanoseconds_since(start_);
    figures.record(nanoseconds);
  } else {
    figures.untimed.add(1);
  }
  if (failed_ || *thread_->exceptions_in_flight > exceptions_) [[unlikely]] {
    figures.errors.add(1);
    failed_ = true;
  }
  if (line_ != nullptr) [[unlikely]] {
    end_line(line_, start_ != 0 ? std::optional{nanoseconds} : std::nullopt, failed_, __builtin_return_address(0));
  }
  nvtx::pop();
}

}  // namespace tidemark
