// A program that uses the profiler before main, inside it and after it, for tests that need a process of their own.

#include <cstdio>

#include "tidemark/call.hpp"
#include "tidemark/profiler.hpp"

namespace {

const tidemark::Call outer{"outer"};
const tidemark::Call inner{"inner"};

// Before the profiler, so it is destroyed after that has stopped its server.
const struct LastWords {
  ~LastWords() {
    {
      const tidemark::CallScope scope{tidemark::Call{"at_exit"}};
    }
    std::fputs(tidemark::metrics_text().c_str(), stdout);
  }
} last_words;

const tidemark::Profiler profiler{{.metrics = "0"}};

}  // namespace

int main() {
  const tidemark::CallScope outer_scope{outer};
  const tidemark::CallScope inner_scope{inner};
}
