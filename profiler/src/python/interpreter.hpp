#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "python/layout.hpp"

namespace tidemark::python {

/// One of CPython's own frames, which is only ever pointed to.
struct Frame;

struct SourceLine {
  std::string file;  ///< as the code object has it, so it may be relative or no path at all
  std::string function;
  std::uint32_t line = 0;
};

/// The CPython in this process, which the library does not link. Nothing here takes or needs the GIL.
///
/// Only the calling thread's frames may be read. They cannot change meanwhile, and they keep their code objects alive.
class Interpreter {
 public:
  using Destructor = void (*)(void*);

  /// Nothing if the process has no CPython. Throws Error if it has one that cannot be read.
  static std::optional<Interpreter> find();

  /// The command line, starting with the interpreter's own name. Empty if it is embedded, or not yet initialised.
  std::vector<std::string> arguments() const;

  /// The `tp_dealloc` of code objects.
  Destructor& code_destructor() const noexcept;

  /// From then on, frames must not be read: the finalising thread frees the states of the others.
  bool is_finalising() const noexcept { return api_.is_finalising() != 0; }

  /// Null on a thread that runs no Python, and during finalisation.
  const Frame* innermost_frame() const noexcept {
    if (is_finalising()) [[unlikely]] {
      return nullptr;
    }
    const void* thread = api_.thread_state();
    if (thread == nullptr) return nullptr;
    const void* frame = field(thread, layout_.thread_frame);
    // If finalisation began just now, a daemon thread may have read a freed state. Its frames are never freed.
    std::atomic_signal_fence(std::memory_order_seq_cst);
    if (frame == nullptr || is_finalising()) [[unlikely]] {
      return nullptr;
    }
    return static_cast<const Frame*>(layout_.c_frame_frame ? field(frame, *layout_.c_frame_frame) : frame);
  }

  const Frame* caller_of(const Frame* frame) const noexcept { return field<const Frame*>(frame, layout_.frame_caller); }

  /// The address of the code object. A shim frame has some other object's.
  std::uintptr_t code_of(const Frame* frame) const noexcept {
    return field<std::uintptr_t>(frame, layout_.frame_code) & ~reference_tags;
  }

  /// Together with the code object, it identifies the running instruction.
  std::uint64_t instruction_of(const Frame* frame) const noexcept {
    return field<std::uint64_t>(frame, layout_.frame_instruction) & instruction_mask_;
  }

  /// One word for the code object and the running instruction. Two frames at one instruction may differ in it, by the
  /// bits that `code_of` and `instruction_of` leave out.
  std::uint64_t position_of(const Frame* frame) const noexcept {
    // It spreads a code object's address over the whole word, so that no instruction's position can make up for it.
    constexpr std::uint64_t code_multiplier = 0xd6e8feb86659fd93;
    return (field<std::uint64_t>(frame, layout_.frame_code) * code_multiplier) +
           field<std::uint64_t>(frame, layout_.frame_instruction);
  }

  /// The frame's function must have an argument.
  const void* first_argument_of(const Frame* frame) const noexcept;

  /// Nothing for a frame that runs no line of source, such as the shims that the interpreter adds for its own use.
  std::optional<SourceLine> source_of(const Frame* frame) const;

 private:
  /// From 3.14, a frame's references have flags in these bits.
  static constexpr std::uintptr_t reference_tags = 3;

  /// CPython's types, and those of its functions that only read what does not change.
  struct Api {
    void* code_type;
    const void* cell_type;
    const void* type_type;
    int (*is_finalising)();
    const void* (*thread_state)();
    void (*arguments)(int* count, wchar_t*** values);
    unsigned long (*type_flags)(const void* type);
    void* (*type_slot)(const void* type, int slot);
    std::ptrdiff_t (*text_length)(const void* text);
    std::uint32_t (*text_character)(const void* text, std::ptrdiff_t index);
    int (*line_at)(const void* code, int offset);                                   // for 3.10
    int (*location_at)(const void* code, int offset, int* line, int*, int*, int*);  // from 3.11
    int (*offset_of)(const Frame* frame);                                           // from 3.12
  };

  Interpreter(int minor, const Layout& layout);

  bool is_as_expected() const noexcept;
  const void* type_of(const void* object) const noexcept;
  int line_of(const Frame* frame, const void* code) const noexcept;
  std::string text_of(const void* object) const;

  int minor_;
  Layout layout_;
  std::uint64_t instruction_mask_;
  Api api_{};
  bool has_whole_api_ = true;
};

}  // namespace tidemark::python
