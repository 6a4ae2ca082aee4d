#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tidemark/recording/heap_model.hpp"

// Part of tidemark::reading.
namespace tidemark::recording {

struct Frame {
  /// "step+0x4f" without debug information, and "libfoo.so+0x1a2b" if the module is missing, has changed or has no
  /// symbol there.
  std::string function;
  std::string file;  ///< empty without debug information
  std::uint32_t line = 0;
  std::string source;     ///< the text of the line, if the recording or this machine has it
  bool is_users = false;  ///< whether it is known to be the program's own code

  bool is_main() const noexcept { return function == "main" || function.starts_with("main+"); }
};

/// Turns a stream's addresses into names, from the modules' files on this machine, and remembers them. Thread-safe.
class StackResolver {
 public:
  StackResolver();
  StackResolver(const StackResolver&) = delete;
  StackResolver& operator=(const StackResolver&) = delete;
  ~StackResolver();

  /// The innermost frame of the program's own code, as opposed to CUDA's, Tidemark's, a framework's or the system's.
  std::optional<Frame> own_frame(const HeapModel& model, StackId stack);
  /// The innermost first, from `own_frame` on. If there is none, from whatever called CUDA or Tidemark.
  std::vector<Frame> resolve(const HeapModel& model, StackId stack);
  /// An origin's whole stack, the innermost first: its native frames, if any, and then its Python ones.
  std::vector<Frame> resolve(const HeapModel& model, OriginId origin);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tidemark::recording
