// Loaded with RTLD_GLOBAL before PyTorch, this takes over its CPU allocations and records them as a GPU's would be. So
// the cases see what is said of real tensors on a machine with no GPU.

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <new>
#include <optional>
#include <string>

#include <fmt/format.h>

#include "frameworks/cache_heap.hpp"
#include "profiler/events/reader.hpp"

namespace {

using tidemark::recording::HeapFigures;
using tidemark::recording::HeapModel;

tidemark::frameworks::CacheHeap& cpu_tensors() {
  static auto& heap = *new tidemark::frameworks::CacheHeap{
      {.device = "host:9", .kind = tidemark::MemoryKind::device, .held_at_exit = true, .framework = "PyTorch"}};
  return heap;
}

const HeapModel& recorded(const char* path) {
  static tidemark::test::Reader reader{path};
  return reader.catch_up();
}

std::string describe(const HeapModel& model, const tidemark::recording::Origin& origin) {
  std::string text = fmt::format("{}\n{}\n{}\n{}\n", to_string(origin.category), model.text(origin.module),
                                 model.text(origin.file), origin.line);
  for (auto id = origin.frame; id != tidemark::recording::FrameId{}; id = model.frame(id).caller) {
    text += fmt::format("{}:{} ", model.text(model.frame(id).file), model.text(model.frame(id).function));
  }
  return text;
}

}  // namespace

namespace c10 {

TIDEMARK_API void* alloc_cpu(std::size_t bytes) {  // NOLINT(misc-use-internal-linkage): it stands in for PyTorch's
  constexpr std::size_t alignment = 64;
  void* block = nullptr;
  if (bytes == 0) return block;
  if (posix_memalign(&block, alignment, bytes) != 0) throw std::bad_alloc{};
  cpu_tensors().allocated({block, bytes, 0, {.where = {}, .provenance = tidemark::current_provenance()}});
  return block;
}

TIDEMARK_API void free_cpu(void* block) {  // NOLINT(misc-use-internal-linkage): it stands in for PyTorch's
  cpu_tensors().freed(block, false);
  std::free(block);
}

}  // namespace c10

extern "C" {

/// The block's category, module, file, line and stack, one on each line. Null if there is no such block.
TIDEMARK_API const char* probe_block(const char* recording, std::uint64_t address) {
  static std::string text;
  const HeapModel& model = recorded(recording);
  for (const HeapFigures& figures : model.heaps()) {
    if (const std::optional found = model.find_block(figures.heap.id, address)) {
      text = describe(model, model.origin(found->block.origin));
      return text.c_str();
    }
  }
  return nullptr;
}

TIDEMARK_API std::uint64_t probe_category_bytes(const char* recording, std::size_t category) {
  std::uint64_t bytes = 0;
  for (const HeapFigures& figures : recorded(recording).heaps()) bytes += figures.by_category.at(category);
  return bytes;
}

TIDEMARK_API std::uint64_t probe_steps(const char* recording) { return recorded(recording).steps(); }

}  // extern "C"
