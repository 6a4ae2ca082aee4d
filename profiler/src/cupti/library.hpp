#pragma once

#include <cstdint>
#include <map>
#include <string_view>

#include <cupti.h>

namespace tidemark::cupti {

/// The copy of CUPTI that Tidemark uses. It is never unloaded.
class Library {
 public:
  /// Loads it, and throws, as load_fitting_library does.
  Library();

  /// Null if this version lacks it.
  void* try_find(const char* name) const noexcept;
  /// A function of CUPTI 12.8; see TIDEMARK_CUPTI. Throws SystemError if the library lacks it.
  void* find(const char* name) const;
  /// Makes `find` return the trampoline of a function that is about to be intercepted, so that Tidemark's own calls
  /// bypass the interception. `name` must be a literal. No other thread may be using this object yet.
  void bypass(const char* name, void* trampoline) { trampolines_[name] = trampoline; }

  bool contains(const void* code) const noexcept;
  /// Throws SystemError, naming the call, unless it succeeded.
  void check(CUptiResult result, const char* call) const;

 private:
  void* handle_;
  std::uint64_t begin_ = 0;
  std::uint64_t end_ = 0;
  std::map<std::string_view, void*> trampolines_;
};

}  // namespace tidemark::cupti

/// That function of the library, with its own type. Nothing links CUPTI, so programs start without it.
#define TIDEMARK_CUPTI(library, function) reinterpret_cast<decltype(&(function))>((library).find(#function))
