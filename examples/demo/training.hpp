#pragma once

#include <cstddef>
#include <functional>

#include <tidemark/runtime.hpp>

namespace demo {

struct Training {
  double first_loss = 0;
  double last_loss = 0;
  std::size_t data_set_bytes = 0;
};

/// Trains the network on generated images. On one kind of device, the losses are the same on every run and under every
/// limit. `show` hears of each step, counting from 1.
Training train(tidemark::Runtime& runtime, std::size_t steps,
               const std::function<void(std::size_t step, double loss)>& show);

}  // namespace demo
