#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <thread>

#include "tidemark/api.hpp"
#include "tidemark/fork.hpp"
#include "tidemark/posix.hpp"

// What recording needs of the operating system.
namespace tidemark::events {

/// The thread blocks all signals: they are the program's, and those that its own writes raise are not to end the
/// process. Throws SystemError.
std::thread start_joinable_thread(const char* name, std::function<void()> work);

std::uint32_t this_thread_id() noexcept;

}  // namespace tidemark::events
