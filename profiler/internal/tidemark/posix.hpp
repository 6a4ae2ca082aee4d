#pragma once

#include <functional>
#include <optional>
#include <string>

#include "tidemark/api.hpp"
#include "tidemark/fork.hpp"

// Descriptors, errors and threads.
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

/// Starts a thread that nobody joins. It blocks all signals, which are the program's. Throws SystemError.
TIDEMARK_API void start_thread(const char* name, std::function<void()> work);

}  // namespace tidemark::events
