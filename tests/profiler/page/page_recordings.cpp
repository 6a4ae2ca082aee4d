// Writes the recordings that the tests of the HTML page open, into the folder that it is given.

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "tidemark/units.hpp"

#include "profiler/recording/script.hpp"

namespace tidemark::test {
namespace {

using namespace recording;
using namespace std::chrono_literals;
using PythonFrames = std::vector<Script::PythonFrame>;

PythonFrames operator+(PythonFrames outer, const PythonFrames& inner) {
  outer.insert(outer.end(), inner.begin(), inner.end());
  return outer;
}

/// 40 steps of training, each of which keeps `kept` bytes of its outputs.
void write_finetune(const std::filesystem::path& file, std::uint32_t rank, std::uint64_t kept) {
  Script script{{.tick = 2ms}};
  script.add(Process{.id = 4242 + rank, .command = "python finetune.py --epochs 3", .machine = "node-1", .rank = rank});
  script.wait(60s);  // for its imports
  const HeapId driver = script.heap();
  const HeapId cache = script.cache(driver, "PyTorch");
  const std::uint64_t workspace = script.allocate(driver, 64_MiB, script.origin({.label = "cuBLAS", .function = ""}));

  const auto own = [](std::uint32_t line, const char* function, const char* source) {
    return PythonFrames{{"/src/finetune.py", line, function, source}};
  };
  const PythonFrames in_torch{{"/env/site-packages/torch/nn/modules/module.py", 1787, "_call_impl"},
                              {"/env/site-packages/torch/nn/modules/linear.py", 134, "forward"}};
  const PythonFrames training = own(60, "<module>", "trainer.train()") +
                                PythonFrames{{"/env/site-packages/transformers/trainer.py", 2328, "train"},
                                             {"/env/site-packages/transformers/trainer.py", 4009, "training_step"}};
  const auto origin = [&](const PythonFrames& frames, Category category, const char* module) {
    return script.origin(Script::PythonPlace{frames, category, module});
  };
  const OriginId weights =
      origin(own(21, "<module>", "model = load_model().cuda()") + in_torch, Category::parameters, "encoder");
  const OriginId hidden = origin(training + own(36, "compute_loss", "hidden = encode(inputs)") + in_torch,
                                 Category::activations, "encoder");
  const OriginId outputs =
      origin(training + own(38, "compute_loss", "out = model(**inputs)") + in_torch, Category::activations, "lm_head");
  const OriginId gradients = origin(training + in_torch, Category::gradients, "encoder");
  const OriginId moments = origin(training + in_torch, Category::optimizer, "encoder");

  const auto allocate = [&](int count, std::uint64_t bytes, OriginId whose) {
    std::vector<std::uint64_t> blocks;
    for (; count > 0; --count) blocks.push_back(script.allocate(cache, bytes, whose));
    return blocks;
  };
  const auto free = [&](const std::vector<std::uint64_t>& blocks) {
    for (const std::uint64_t block : blocks) script.free(block);
  };
  allocate(8, 128_MiB, weights);
  script.wait(300ms);
  for (std::uint64_t step = 1; step <= 40; ++step) {
    const auto activations = allocate(12, 100_MiB, hidden);
    if (kept > 0) allocate(1, kept, outputs);
    const auto derivatives = allocate(4, 64_MiB, gradients);
    free(activations);
    if (step == 1) allocate(4, 128_MiB, moments);
    free(derivatives);
    script.add(StepEnded{step});
  }
  script.reading("tidemark_cache_hits_total", {{"cache", "PyTorch"}, {"device", "cuda:0"}}, 628);
  script.reading("tidemark_cache_misses_total", {{"cache", "PyTorch"}, {"device", "cuda:0"}}, 64);
  script.add(ExitBegan{});
  if (kept > 0) {
    script.add(HoldersFound{.holders = {{outputs, 40 * kept, 40, "__main__.history", "a list of 40",
                                         "__main__.history: list\n[0]: Tensor"}}});
  }
  script.free(workspace);
  script.end();
  script.write(file);
}

/// Markup, the page's own marker, a terminal's escape code, non-Latin text and invalid UTF-8, in every text.
void write_awkward(const std::filesystem::path& file) {
  const std::string text = "</script><!--<script><b id=\"made\">&amp;'{{data}}\x1b[2J 重み\xff";
  Script script;
  script.add(Process{.id = 1, .command = text, .machine = text});
  const HeapId heap = script.heap(text);
  const OriginId origin = script.origin(Script::PythonPlace{{{text, 7, text, text}}, Category::other, text});
  script.allocate(heap, 8_MiB, origin);
  script.allocate(heap, 4_MiB, script.origin({.label = text, .scopes = text}));
  script.refuse(heap, 1_GiB, origin, text);
  script.add(HoldersFound{.holders = {{origin, 8_MiB, 1, text, text, text}}});
  script.end();
  script.write(file);
}

/// More devices, lines and text than a page has room for, in characters that take the most room there.
void write_crowded(const std::filesystem::path& file) {
  const std::string text(250, '<');
  Script script;
  for (std::uint32_t device = 0; device < 10; ++device) {
    const HeapId heap = script.heap("cuda:" + std::to_string(device));
    for (std::uint32_t line = 1; line <= 120; ++line) {
      const Script::PythonPlace place{PythonFrames(3, {text, line, text, text})};
      script.allocate(heap, line * 1_MiB, script.origin(place));
    }
  }
  script.end();
  script.write(file);
}

/// A long batch overflows, and then the rest goes to sleep.
void write_overflowed(const std::filesystem::path& file) {
  Script script{{.tick = 1ms}};
  const HeapId heap = script.heap("cuda:0", MemoryKind::device, 1_GiB);
  const OriginId weights = script.origin("weights", "serve.cpp", 10);
  const OriginId batch = script.origin("batch", "serve.cpp", 20);
  const std::uint64_t model = script.allocate(heap, 768_MiB, weights);
  script.wait(1s);
  script.add(Relocated{heap, model, 256_MiB, Residency::host});
  script.add(Moved{heap, Moved::Kind::overflow, weights, batch, 1, 256_MiB, 20ms});
  script.add(Offloaded{heap, 128_MiB});
  const std::uint64_t inputs = script.allocate(heap, 512_MiB, batch);
  script.wait(1s);
  script.add(Offloaded{heap, 0});
  script.add(Relocated{heap, model, 1280_MiB, Residency::asleep});
  script.wait(1s);
  script.free(inputs);
  script.free(model);
  script.end();
  script.write(file);
}

void write_idle(const std::filesystem::path& file) {
  Script script;
  script.end();
  script.write(file);
}

}  // namespace
}  // namespace tidemark::test

int main(int argc, char** argv) {
  using namespace tidemark;
  if (argc != 2) return 2;
  const std::filesystem::path folder = argv[1];
  for (std::uint32_t rank = 0; rank < 4; ++rank) {
    test::write_finetune(folder / ("rank" + std::to_string(rank) + ".tidemark"), rank, rank == 2 ? 250_MiB : 0);
  }
  test::write_awkward(folder / "awkward.tidemark");
  test::write_crowded(folder / "crowded.tidemark");
  test::write_overflowed(folder / "overflowed.tidemark");
  test::write_idle(folder / "idle.tidemark");
}
