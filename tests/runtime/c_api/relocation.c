// The limit, overflow and sleep.

#include "cases.h"

static void* labelled(tidemark_runtime* runtime, const tidemark_stream* stream, size_t bytes, const char* label) {
  const tidemark_allocation_options options = {.struct_size = sizeof options, .label = label};
  void* block = NULL;
  SUCCEEDS(tidemark_allocate(runtime, bytes, stream, &options, &block));
  SUCCEEDS(tidemark_copy(block, label, strlen(label) + 1, stream));
  return block;
}

static bool has_text(const void* block, const char* text, const tidemark_stream* stream) {
  char back[16] = "";
  SUCCEEDS(tidemark_copy(back, block, strlen(text) + 1, stream));
  SUCCEEDS(tidemark_stream_synchronize(stream));
  return strcmp(back, text) == 0;
}

static void a_limit_is_met_or_refused(Fixture* f) {
  allocate(f, 20 * MIB);
  SUCCEEDS(tidemark_set_limit(f->runtime, "32MiB"));
  FAILS(tidemark_set_limit(f->runtime, "8MiB"), TIDEMARK_OUT_OF_MEMORY, "cannot fall to 8.00 MiB");
  REFUSED(tidemark_set_limit(f->runtime, "plenty"), "limit: ");
  REFUSED(tidemark_set_limit(f->runtime, NULL), "limit");
  EXPECT(device_stats(f).limit == 32 * MIB);
}

static void cold_memory_overflows_and_comes_back(Fixture* f) {
  const tidemark_runtime_options options = {
      .struct_size = sizeof options, .device = f->device, .limit = "16MiB", .overflow = "16MiB"};
  tidemark_runtime* runtime = NULL;
  tidemark_stream* stream = NULL;
  SUCCEEDS(tidemark_runtime_create(&options, &runtime));
  SUCCEEDS(tidemark_stream_create(runtime, NULL, &stream));
  const void* table = labelled(runtime, stream, 8 * MIB, "table");
  SUCCEEDS(tidemark_advise_all(runtime, "table", TIDEMARK_ADVICE_COLD));
  SUCCEEDS(tidemark_advise(runtime, labelled(runtime, stream, 8 * MIB, "weights"), TIDEMARK_ADVICE_HOT));
  REFUSED(tidemark_advise(runtime, table, 3), "advice: 3");

  void* batch = labelled(runtime, stream, 4 * MIB, "batch");
  tidemark_pool_stats stats = stats_of(runtime, TIDEMARK_MEMORY_DEVICE);
  EXPECT(stats.overflowed >= 4 * MIB && stats.overflow_limit == 16 * MIB && stats.stalled_ns > 0);
  SUCCEEDS(tidemark_free(runtime, batch));
  stats = stats_of(runtime, TIDEMARK_MEMORY_DEVICE);
  EXPECT(stats.overflowed == 0 && stats.moved_to_device == stats.moved_to_host && has_text(table, "table", stream));
  tidemark_stream_destroy(stream);
  tidemark_runtime_destroy(runtime);
}

static void chosen_blocks_sleep_and_wake(Fixture* f) {
  const void* weights = labelled(f->runtime, f->stream, 8 * MIB, "weights");
  const void* state = labelled(f->runtime, f->stream, 2 * MIB, "state");
  labelled(f->runtime, f->stream, 16 * MIB, "cache");
  SUCCEEDS(tidemark_categorize(f->runtime, state, "optimizer"));
  REFUSED(tidemark_categorize(f->runtime, state, "optimiser"), "is not one of other, parameters");

  const tidemark_sleep_options options = {.struct_size = sizeof options,
                                          .keep = (const char* const[]){"optimizer", NULL},
                                          .discard = (const char* const[]){"cache", NULL}};
  size_t bytes = 0;
  SUCCEEDS(tidemark_sleep(f->runtime, &options, &bytes));
  EXPECT(bytes == 24 * MIB && device_stats(f).asleep == bytes && has_text(state, "state", f->stream));
  REFUSED(tidemark_copy(&bytes, weights, sizeof bytes, f->stream), "is asleep");
  SUCCEEDS(tidemark_wake(f->runtime, (const char* const[]){"weights", NULL}, &bytes));
  EXPECT(bytes == 8 * MIB && has_text(weights, "weights", f->stream));
  SUCCEEDS(tidemark_wake(f->runtime, NULL, NULL));
  EXPECT(device_stats(f).asleep == 0);
}

const Case relocation_cases[] = {CASE(a_limit_is_met_or_refused),
                                 CASE(cold_memory_overflows_and_comes_back),
                                 CASE(chosen_blocks_sleep_and_wake),
                                 {0}};
