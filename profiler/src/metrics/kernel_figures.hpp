#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tidemark/label.hpp"
#include "tidemark/recording/event.hpp"

namespace tidemark::kernels {

enum class State : std::uint8_t { off, on, unavailable };

/// What the metrics say of kernels.
struct Figures {
  using Kind = recording::DeviceWork::Kind;

  struct Cost {
    std::uint64_t runs = 0;
    std::uint64_t nanoseconds = 0;
    std::uint64_t longest = 0;
    std::uint64_t bytes = 0;
  };

  struct Named {
    Label device;
    Kind kind{};
    std::string name;
    Cost cost;
  };

  struct Owned {
    Label device;
    std::string op;
    std::string scopes;  ///< "step/forward", or its end if that is long
    Cost cost;
  };

  State state{};  ///< it is `off` only once the last of the work has been counted
  std::uint64_t dropped = 0;
  std::uint64_t unfinished = 0;
  std::chrono::duration<double> paused{};  ///< while it was on, and the program's own profiler had CUPTI
  std::vector<Named> by_name;
  std::vector<Owned> by_owner;
};

/// Supplies the figures for a scrape. It may be called on any thread, and in a forked child.
using FiguresCallback = std::optional<Figures> (*)();

/// The tracer calls this when it is created. Until then, scrapes have no kernel metrics.
void set_figures_callback(FiguresCallback callback) noexcept;

/// What the callback returns, or nothing if none is set.
std::optional<Figures> figures();

}  // namespace tidemark::kernels
