#pragma once

#include <functional>
#include <string>
#include <string_view>

#include <gtest/gtest.h>

#include "tidemark/error.hpp"

namespace tidemark::test {

inline testing::AssertionResult mentions(std::string_view text, std::string_view part) {
  return testing::AssertionResult{text.find(part) != std::string_view::npos} << "it reads: " << text;
}

/// Whether it throws InvalidInput with a message that has `cause` in it.
inline testing::AssertionResult is_refused(const std::function<void()>& act, std::string_view cause) {
  try {
    act();
  } catch (const InvalidInput& error) {
    return mentions(error.what(), cause);
  }
  return testing::AssertionFailure() << "nothing was thrown, where \"" << cause << "\" was due";
}

}  // namespace tidemark::test
