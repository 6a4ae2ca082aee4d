#include "tidemark/name_family.hpp"

#include <algorithm>
#include <utility>

namespace tidemark {
namespace {

constexpr char any_number = '#';
constexpr char any_text = '*';

bool is_digit(char byte) { return byte >= '0' && byte <= '9'; }

bool is_hex_digit(char byte) { return is_digit(byte) || (byte >= 'a' && byte <= 'f') || (byte >= 'A' && byte <= 'F'); }

/// Whatever the locale. Every character beyond ASCII counts as a letter.
bool is_in_word(char byte) {
  return is_digit(byte) || (byte >= 'a' && byte <= 'z') || (byte >= 'A' && byte <= 'Z') || (byte & 0x80) != 0 ||
         byte == any_number;
}

/// "fc1" and "face" are words, while "3fa85f" and the later groups of a UUID are not.
bool is_hex_id(std::string_view word, bool follows_id) {
  if (word.starts_with("0x")) return std::ranges::all_of(word.substr(2), is_hex_digit);
  const std::size_t least = follows_id ? 4 : std::ranges::any_of(word, is_digit) ? 6 : 8;
  return word.size() >= least && std::ranges::all_of(word, is_hex_digit);
}

/// The parts of "1,024", "0.25", "12:30:59" or a UUID make one wildcard between them.
void add_wildcard(std::string& pattern) {
  constexpr std::string_view joiners = ",.:-";
  if (pattern.size() >= 2 && pattern.end()[-2] == any_number &&
      joiners.find(pattern.back()) != std::string_view::npos) {
    pattern.pop_back();
  }
  if (!pattern.ends_with(any_number)) pattern += any_number;
}

std::string with_numbers_as_wildcards(std::string_view name) {
  std::string pattern;
  while (!name.empty()) {
    // A word, or else one byte of what lies between words.
    const std::string_view part{name.begin(), std::max(std::ranges::find_if_not(name, is_in_word), name.begin() + 1)};
    name.remove_prefix(part.size());
    if (is_hex_id(part, pattern.ends_with("#-"))) {
      add_wildcard(pattern);
      continue;
    }
    for (const char byte : part) {
      if (is_digit(byte)) {
        add_wildcard(pattern);
      } else {
        pattern += byte;
      }
    }
  }
  return pattern;
}

/// The name itself if it is one word that does not look like an id.
std::string with_tail_as_wildcard(std::string_view name) {
  constexpr std::size_t least_id_bytes = 16;
  const auto* const first_word = std::ranges::find_if(name, is_in_word);
  const auto* const gap = std::find_if_not(first_word, name.end(), is_in_word);
  if (name.end() - gap > 1) return std::string{name.begin(), gap + 1} + any_text;
  const bool may_be_id = name.size() >= least_id_bytes || name.find(any_number) != std::string_view::npos;
  return may_be_id ? std::string(1, any_text) : std::string{name};
}

}  // namespace

std::optional<NameFamily> family_of(std::string_view name) {
  if (std::string pattern = with_numbers_as_wildcards(name); pattern != name) {
    return NameFamily{NameFamily::Kind::numbered, std::move(pattern)};
  }
  if (std::string pattern = with_tail_as_wildcard(name); pattern != name) {
    return NameFamily{NameFamily::Kind::prefixed, std::move(pattern)};
  }
  return std::nullopt;
}

}  // namespace tidemark
