#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "tidemark/api.hpp"

namespace tidemark {

/// A name for what memory is used for. Equal texts give the same label, which is one pointer and valid for ever.
/// Texts that differ only in a counter or an id stay apart up to 4,096 of them; later ones share one, as "batch_#".
/// Making one from text costs a hash lookup, and takes a lock only if the process has no label with that very text.
/// Keep a Label around where allocation is hot.
class TIDEMARK_API Label {
 public:
  /// Longer texts are cut, at a character boundary.
  static constexpr std::size_t max_bytes = 256;
  /// Beyond this many in a process, new texts share such a label or are "(too many labels)". A diagnostic says so.
  static constexpr std::size_t max_count = 65'536;

  constexpr Label() = default;
  Label(std::string_view text);
  Label(const char* text) : Label{std::string_view{text}} {}
  Label(const std::string& text) : Label{std::string_view{text}} {}

  /// Empty for the default label.
  std::string_view text() const noexcept { return text_ != nullptr ? std::string_view{*text_} : std::string_view{}; }

  bool operator==(const Label&) const = default;

 private:
  const std::string* text_ = nullptr;
};

}  // namespace tidemark
