#pragma once

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>

#include "tidemark/error.hpp"
#include "tidemark/memory_stats.hpp"
#include "tidemark/tidemark.h"

// What C passes in, checked and turned into the C++ API's types. Each function throws InvalidInput, naming the
// argument.
namespace tidemark::c {

[[noreturn]] void refuse_null(const char* name);

template <class T>
T& required(T* pointer, const char* name) {
  if (pointer == nullptr) [[unlikely]] {
    refuse_null(name);
  }
  return *pointer;
}

void check_struct_size(std::size_t size, const char* name);
/// A program built with a later header works for as long as it leaves the newer members zero.
void check_zero_past(const void* options, std::size_t known, std::size_t size);

/// The caller's options, with zero for the members that its header does not have.
template <class Options>
Options read_options(const Options* given) {
  static_assert(std::has_unique_object_representations_v<Options>,
                "a later member could not tell padding from a value");
  Options options{};
  if (given == nullptr) return options;
  check_struct_size(given->struct_size, "options");
  std::memcpy(&options, given, std::min(given->struct_size, sizeof options));

  if constexpr (requires { options.unused; }) {
    check_zero_past(given, offsetof(Options, unused), given->struct_size);
  } else {
    check_zero_past(given, sizeof options, given->struct_size);
  }
  return options;
}

/// Writes as much of `result` as the caller's struct has room for.
template <class Result>
void write_result(Result result, Result* room, const char* name) {
  check_struct_size(required(room, name).struct_size, name);
  result.struct_size = std::min(room->struct_size, sizeof result);
  std::memcpy(room, &result, result.struct_size);
}

std::optional<std::string> read_text(const char* text);
std::optional<bool> read_switch(tidemark_switch value, const char* name);
MemoryKind read_kind(tidemark_memory_kind kind);

template <class Parse>
std::optional<std::invoke_result_t<Parse, std::string_view>> read_parsed(const char* text, const char* name,
                                                                         Parse parse) {
  if (text == nullptr) return std::nullopt;
  try {
    return parse(text);
  } catch (const InvalidInput& error) {
    throw InvalidInput{std::string{name} + ": " + error.what()};
  }
}

}  // namespace tidemark::c
