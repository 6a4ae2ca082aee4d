// Runs every case of the C API on the device that is named.

#include <stdio.h>
#include <stdlib.h>

#include "cases.h"

void expect(bool holds, const char* condition, const char* file, int line) {
  if (holds) return;
  fprintf(stderr, "%s:%d: expected %s\nthe last error: %s\n", file, line, condition, tidemark_last_error());
  _Exit(EXIT_FAILURE);
}

void* allocate(const Fixture* fixture, size_t bytes) {
  void* block = NULL;
  SUCCEEDS(tidemark_allocate(fixture->runtime, bytes, fixture->stream, NULL, &block));
  return block;
}

tidemark_pool_stats stats_of(const tidemark_runtime* runtime, tidemark_memory_kind kind) {
  tidemark_pool_stats stats = {.struct_size = sizeof stats};
  SUCCEEDS(tidemark_stats(runtime, kind, &stats));
  EXPECT(stats.reserved == stats.requested + stats.padding + stats.pending + stats.cached);
  return stats;
}

tidemark_pool_stats device_stats(const Fixture* fixture) { return stats_of(fixture->runtime, TIDEMARK_MEMORY_DEVICE); }

static void run(const Case* cases, const char* device) {
  for (; cases->name != NULL; ++cases) {
    fprintf(stderr, "%s on %s\n", cases->name, device);
    const tidemark_runtime_options options = {.struct_size = sizeof options, .device = device, .limit = "64MiB"};
    Fixture fixture = {.device = device};
    SUCCEEDS(tidemark_runtime_create(&options, &fixture.runtime));
    SUCCEEDS(tidemark_stream_create(fixture.runtime, NULL, &fixture.stream));
    cases->run(&fixture);
    tidemark_stream_destroy(fixture.stream);
    tidemark_runtime_destroy(fixture.runtime);
  }
}

int main(int argc, char** argv) {
  if (argc != 2) {
    fputs("usage: c_api_cases DEVICE\n", stderr);
    return 2;
  }
  // An open device outlives the cases, as making a GPU's context anew for each would take seconds.
  const tidemark_runtime_options options = {.struct_size = sizeof options, .device = argv[1]};
  tidemark_runtime* keeper = NULL;
  SUCCEEDS(tidemark_runtime_create(&options, &keeper));
  run(argument_cases, argv[1]);
  run(memory_cases, argv[1]);
  run(observation_cases, argv[1]);
  run(process_cases, argv[1]);
  run(relocation_cases, argv[1]);
  tidemark_runtime_destroy(keeper);
  return EXIT_SUCCESS;
}
