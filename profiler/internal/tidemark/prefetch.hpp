#pragma once

namespace tidemark {

/// Takes a cache line away from the CPU that last read it, so that a later write to it need not wait.
inline void prefetch_to_write(const void* line) noexcept {
#ifdef __x86_64__
  asm volatile("prefetchw (%0)"
               :
               : "r"(line));  // the compiler's own asks only to read, unless it is told the processor
#else
  __builtin_prefetch(line, 1);
#endif
}

}  // namespace tidemark
