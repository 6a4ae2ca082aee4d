#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <tuple>
#include <utility>

#include "tidemark/detours.hpp"
#include "tidemark/error.hpp"

// Sends many functions of different types to one handler, which is given their arguments as machine words.
namespace tidemark::hooks {

/// No function of the driver takes more than twelve words, or a floating-point value. Passing on too many does no harm.
/// The upper half of a word that holds a 32-bit value is undefined.
using Word = std::uintptr_t;
using Words = std::array<Word, 12>;
using AnyFunction = Word(Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word);

/// A function that has been redirected, and what its handler needs to know of it.
template <class Details>
struct Hook {
  AnyFunction* original = nullptr;
  Details details{};

  Word call_original(const Words& arguments) const { return std::apply(original, arguments); }
};

/// The process's hooks for one handler, which takes a Hook and the Words and returns the result. Keep the handler from
/// being inlined, as each hook has a function of its own that calls it.
template <class Details, std::size_t capacity, auto handler>
class HookTable {
 public:
  /// Prepares a detour to the handler. One thread calls it at a time. Throws SystemError.
  static void add(Detours& detours, std::string_view name, void* function, const Details& details) {
    static constexpr auto replacements = all_replacements(std::make_index_sequence<capacity>{});
    if (used_ == capacity) throw SystemError{"the driver has more functions than can be followed"};
    void* const original = detours.add(name, function, reinterpret_cast<void*>(replacements[used_]));
    hooks_[used_++] = {reinterpret_cast<AnyFunction*>(original), details};
  }

 private:
  template <std::size_t index, class... Arguments>
  static Word replacement(Arguments... arguments) {
    return static_cast<Word>(handler(hooks_[index], Words{arguments...}));
  }

  template <std::size_t... indices>
  static constexpr std::array<AnyFunction*, capacity> all_replacements(std::index_sequence<indices...> /*all*/) {
    return {static_cast<AnyFunction*>(replacement<indices>)...};
  }

  static inline constinit std::array<Hook<Details>, capacity> hooks_{};
  static inline constinit std::size_t used_ = 0;
};

}  // namespace tidemark::hooks
