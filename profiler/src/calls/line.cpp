#include "calls/line.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdlib>
#include <exception>
#include <memory>
#include <span>
#include <utility>

#include <execinfo.h>
#include <fmt/format.h>
#include <nlohmann/json.hpp>
#include <sys/syscall.h>
#include <unistd.h>

#include "tidemark/error.hpp"

#include "calls/call.hpp"
#include "calls/call_log.hpp"

namespace tidemark {
namespace {

using Json = nlohmann::ordered_json;

constexpr int max_frames = 64;
constexpr std::string_view line_lost = "there was no memory for a line of the call log";

Json as_json(LogValue logged) {
  const auto convert = []<class T>(T value) -> Json {
    // As text, because many readers of JSON keep only 53 bits of a number.
    if constexpr (std::is_pointer_v<T>) {
      return fmt::format("{}", value);
    } else {
      return value;
    }
  };
  return std::visit(convert, logged.value);
}

/// In seconds since 1970, to the microsecond.
double time_now() {
  const auto now = std::chrono::floor<std::chrono::microseconds>(std::chrono::system_clock::now());
  return std::chrono::duration<double>{now.time_since_epoch()}.count();
}

Json stack_from(const void* caller) {
  std::array<void*, max_frames> addresses{};
  const auto end = addresses.begin() + backtrace(addresses.data(), max_frames);
  const std::span frames{std::find(addresses.begin(), end, caller), end};
  const std::unique_ptr<char*, void (*)(void*)> texts{backtrace_symbols(frames.data(), static_cast<int>(frames.size())),
                                                      std::free};
  return texts != nullptr ? Json::array_t(texts.get(), texts.get() + frames.size()) : Json::array_t{};
}

class JsonLine final : public CallLine {
 public:
  JsonLine(std::shared_ptr<LogFile> file, std::uint32_t index) : file_{std::move(file)}, index_{index} {
    innermost = this;
  }
  ~JsonLine() override { innermost = outer_; }

  CallLine& device(std::string_view name) override {
    device_ = name;
    return *this;
  }

  CallLine& argument(std::string_view name, LogValue value) override {
    arguments_[name] = as_json(value);
    return *this;
  }

  CallLine& result(LogValue value) override {
    result_ = as_json(value);
    return *this;
  }

  void write(std::optional<std::uint64_t> nanoseconds, bool failed, const void* caller) {
    Json line;
    line["time"] = time_;
    line["process"] = getpid();
    line["thread"] = syscall(SYS_gettid);
    line["depth"] = depth_;
    line["device"] = std::move(device_);
    line["call"] = call_name(index_);
    line["arguments"] = std::move(arguments_);
    line["result"] = std::move(result_);
    line["failed"] = failed;
    line["nanoseconds"] = nanoseconds ? Json(*nanoseconds) : Json();
    if (file_->with_stacks()) line["stack"] = stack_from(caller);
    file_->append(line.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n');
  }

 private:
  static inline constinit thread_local const JsonLine* innermost = nullptr;

  std::shared_ptr<LogFile> file_;
  std::uint32_t index_;
  const JsonLine* outer_ = innermost;
  unsigned depth_ = outer_ != nullptr ? outer_->depth_ + 1 : 0;
  double time_ = time_now();
  Json device_ = outer_ != nullptr ? outer_->device_ : Json();
  Json arguments_ = Json::object();
  Json result_;
};

}  // namespace

CallLine* begin_line(std::uint32_t index) noexcept {
  std::shared_ptr<LogFile> file = CallLog::current();
  try {
    return file != nullptr ? std::make_unique<JsonLine>(std::move(file), index).release() : nullptr;
  } catch (const std::exception&) {
    diagnose(line_lost);
    return nullptr;
  }
}

void end_line(CallLine* line, std::optional<std::uint64_t> nanoseconds, bool failed, const void* caller) noexcept {
  try {
    std::unique_ptr<JsonLine>{static_cast<JsonLine*>(line)}->write(nanoseconds, failed, caller);
  } catch (const std::exception&) {
    diagnose(line_lost);
  }
}

}  // namespace tidemark
