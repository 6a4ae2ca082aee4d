#include "cupti/kernels/names.hpp"

#include <cctype>
#include <cstdlib>
#include <memory>
#include <vector>

#include <cxxabi.h>

#include "base/text.hpp"

namespace tidemark::kernels {
namespace {

/// Empty unless it is a C++ symbol.
std::string demangled(const std::string& symbol) {
  // A kernel in C that is called "f" would come back as "float".
  if (!symbol.starts_with("_Z")) return {};
  const std::unique_ptr<char, void (*)(void*)> text{abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr),
                                                    std::free};
  return text != nullptr ? text.get() : "";
}

void erase_all(std::string& text, std::string_view part) {
  for (std::size_t at = text.find(part); at != std::string::npos; at = text.find(part, at)) text.erase(at, part.size());
}

/// Leaves out what is in round or curly brackets: parameters, casts, "(anonymous namespace)" and "{lambda()#1}".
std::string without_brackets(std::string signature) {
  erase_all(signature, "::operator()() const");
  erase_all(signature, "::operator()");
  std::string kept;
  std::size_t depth = 0;
  for (const char letter : signature) {
    if (letter == '(' || letter == '{') {
      ++depth;
    } else if (depth == 0) {
      kept += letter;
    } else if (letter == ')' || letter == '}') {
      --depth;
    }
  }
  return kept;
}

/// Only where it is a word: "void constant_fill<float>" has none.
std::string without_const(std::string text) {
  constexpr std::string_view word = " const";
  for (std::size_t at = text.find(word); at != std::string::npos; at = text.find(word, at)) {
    const auto next = static_cast<unsigned char>(text[at + word.size()]);
    if (std::isalnum(next) != 0 || next == '_') {
      ++at;
    } else {
      text.erase(at, word.size());
    }
  }
  return text;
}

/// Of each qualified name it keeps the last part, and of the outermost words the last, which drops the return type.
std::string without_qualifiers(std::string_view text) {
  std::string kept;
  std::vector<std::size_t> starts{0};  // of the name that is being read, and of the templates around it
  bool qualifies = false;              // whether that name has been followed by "::"
  for (const char letter : text) {
    if (letter == ':') {
      qualifies = true;
      continue;
    }
    const bool continues = std::string_view{"<>, *&"}.find(letter) == std::string_view::npos;
    if (qualifies && continues) kept.resize(starts.back());
    qualifies = false;

    if (letter == '>' && starts.size() > 1) {
      starts.pop_back();
      if (kept.ends_with(' ')) kept.pop_back();
    }
    kept += letter;
    if (letter == '<') starts.push_back(kept.size());
    if (letter == ' ' && starts.size() == 1) kept.clear();
    if (letter == ' ' || letter == '&') starts.back() = kept.size();
  }
  return kept;
}

}  // namespace

std::string short_name(std::string_view symbol) {
  std::string name = without_qualifiers(without_const(without_brackets(demangled(std::string{symbol}))));
  if (name.empty()) name = symbol.empty() ? "(unnamed kernel)" : symbol;
  if (name.size() <= max_name_bytes) return name;
  constexpr std::string_view more = "...";
  return std::string{cut(name, max_name_bytes - more.size())}.append(more);
}

}  // namespace tidemark::kernels
