#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <thread>

#include "tidemark/api.hpp"
#include "tidemark/fork.hpp"

// What recording needs of the operating system.
namespace tidemark::events {

/// Owns a file descriptor, which forked children close.
class TIDEMARK_API Descriptor {
 public:
  /// Throws SystemError, with nothing but the cause, if the call that gave `number` has failed.
  explicit Descriptor(int number);
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor();

  int get() const noexcept { return number_; }

 private:
  int number_;
  std::optional<CloseOnFork> close_on_fork_;
};

/// What errno says.
TIDEMARK_API std::string last_error();
/// Throws that as a SystemError if `result` is negative.
TIDEMARK_API void require_success(long result);

/// The thread blocks all signals: they are the program's, and those that its own writes raise are not to end the
/// process. Throws SystemError.
std::thread start_joinable_thread(const char* name, std::function<void()> work);
/// The same, for a thread that nobody joins.
TIDEMARK_API void start_thread(const char* name, std::function<void()> work);

std::uint32_t this_thread_id() noexcept;

}  // namespace tidemark::events
