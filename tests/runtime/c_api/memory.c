// Blocks, streams, graph memory and the accounts.

#include "cases.h"

static void the_accounts_follow_a_block(Fixture* f) {
  void* block = allocate(f, 10 * MIB + 1);
  tidemark_pool_stats stats = device_stats(f);
  EXPECT(stats.requested == 10 * MIB + 1 && stats.padding == 511 && stats.limit == 64 * MIB && stats.misses == 1);

  SUCCEEDS(tidemark_free(f->runtime, block));
  EXPECT(allocate(f, 4 * MIB) == block);
  SUCCEEDS(tidemark_free(f->runtime, block));
  stats = device_stats(f);
  EXPECT(stats.allocations == 2 && stats.frees == 2 && stats.hits == 1 && stats.peak_requested == 10 * MIB + 1);
  EXPECT(stats.cached == 12 * MIB && stats.largest_hole == 12 * MIB && stats.peak_reserved == 12 * MIB);

  size_t given_back = 0;
  SUCCEEDS(tidemark_trim(f->runtime, &given_back));
  SUCCEEDS(tidemark_trim(f->runtime, NULL));
  SUCCEEDS(tidemark_reset_peaks(f->runtime));
  stats = device_stats(f);
  EXPECT(given_back == 12 * MIB && stats.reserved == 0 && stats.peak_requested == 0 && stats.peak_reserved == 0);
}

static void every_kind_of_memory_has_its_pool_and_holds_bytes(Fixture* f) {
  for (tidemark_memory_kind kind = TIDEMARK_MEMORY_DEVICE; kind <= TIDEMARK_MEMORY_PAGEABLE; ++kind) {
    const tidemark_allocation_options options = {.struct_size = sizeof options, .alignment = 4096, .kind = kind};
    void* block = NULL;
    SUCCEEDS(tidemark_allocate(f->runtime, 6, f->stream, &options, &block));
    EXPECT((uintptr_t)block % 4096 == 0 && stats_of(f->runtime, kind).requested == 6);

    char back[6] = "";
    SUCCEEDS(tidemark_copy(block, "bytes", 6, f->stream));
    SUCCEEDS(tidemark_copy(back, block, 6, f->stream));
    SUCCEEDS(tidemark_stream_synchronize(f->stream));
    EXPECT(strcmp(back, "bytes") == 0);
    SUCCEEDS(tidemark_free(f->runtime, block));
  }
}

static void no_bytes_are_null(Fixture* f) {
  void* block = f;
  SUCCEEDS(tidemark_allocate(f->runtime, 0, f->stream, NULL, &block));
  EXPECT(block == NULL && device_stats(f).reserved == 0);
  SUCCEEDS(tidemark_use_on(f->runtime, NULL, f->stream));
  SUCCEEDS(tidemark_copy(NULL, NULL, 0, f->stream));
  SUCCEEDS(tidemark_free(f->runtime, NULL));
}

static void an_oom_explains_itself_and_the_runtime_goes_on(Fixture* f) {
  const tidemark_allocation_options options = {.struct_size = sizeof options, .label = "weights"};
  void* block = NULL;
  SUCCEEDS(tidemark_allocate(f->runtime, 60 * MIB, f->stream, &options, &block));
  void* untouched = f;
  FAILS(tidemark_allocate(f->runtime, 8 * MIB, f->stream, NULL, &untouched), TIDEMARK_OUT_OF_MEMORY, "\"weights\"");
  FAILS(tidemark_allocate(f->runtime, SIZE_MAX, f->stream, NULL, &untouched), TIDEMARK_OUT_OF_MEMORY, f->device);
  EXPECT(untouched == f && device_stats(f).ooms == 2 && allocate(f, 4 * MIB) != NULL);
}

static void a_bad_free_changes_nothing(Fixture* f) {
  void* block = allocate(f, 100);
  SUCCEEDS(tidemark_free(f->runtime, block));
  REFUSED(tidemark_free(f->runtime, block), "not a live block");
  REFUSED(tidemark_free(f->runtime, f), "not a live block");
  REFUSED(tidemark_use_on(f->runtime, block, f->stream), "freed already");
  EXPECT(device_stats(f).frees == 1);
}

static void a_borrowed_stream_reuses_at_once_and_a_bare_one_waits(Fixture* f) {
  void* native = NULL;
  SUCCEEDS(tidemark_stream_native(f->stream, &native));
  Fixture borrowed = *f;
  Fixture bare = *f;
  SUCCEEDS(tidemark_stream_borrow(f->runtime, native, "again", &borrowed.stream));
  SUCCEEDS(tidemark_stream_bare(f->runtime, native, &bare.stream));

  SUCCEEDS(tidemark_free(f->runtime, allocate(&borrowed, 4 * MIB)));
  EXPECT(device_stats(f).pending == 0);
  SUCCEEDS(tidemark_free(f->runtime, allocate(&bare, 4 * MIB)));
  EXPECT(device_stats(f).pending == 4 * MIB);
  tidemark_stream_destroy(borrowed.stream);
  tidemark_stream_destroy(bare.stream);
}

static void a_block_used_elsewhere_is_pending_after_its_free(Fixture* f) {
  tidemark_stream* other = NULL;
  SUCCEEDS(tidemark_stream_borrow(f->runtime, NULL, NULL, &other));
  void* block = allocate(f, 4 * MIB);
  SUCCEEDS(tidemark_use_on(f->runtime, block, other));
  SUCCEEDS(tidemark_free(f->runtime, block));
  EXPECT(device_stats(f).pending == 4 * MIB);
  tidemark_stream_destroy(other);
}

static void a_graph_keeps_what_was_freed_in_its_capture(Fixture* f) {
  tidemark_graph_memory* memory = NULL;
  tidemark_capture* capture = NULL;
  SUCCEEDS(tidemark_graph_memory_create(f->runtime, &memory));
  SUCCEEDS(tidemark_capture_begin(memory, f->stream, &capture));
  REFUSED(tidemark_capture_begin(memory, f->stream, &capture), "already has a capture scope");
  void* captured = allocate(f, 4 * MIB);
  SUCCEEDS(tidemark_free(f->runtime, captured));
  tidemark_capture_end(capture);
  SUCCEEDS(tidemark_graph_memory_launch_on(memory, f->stream));

  void* later = allocate(f, 4 * MIB);
  EXPECT(later != captured);
  SUCCEEDS(tidemark_free(f->runtime, later));
  SUCCEEDS(tidemark_trim(f->runtime, NULL));
  EXPECT(device_stats(f).reserved == 4 * MIB);
  tidemark_graph_memory_destroy(memory);
  SUCCEEDS(tidemark_trim(f->runtime, NULL));
  EXPECT(device_stats(f).reserved == 0);
}

static void handles_go_in_any_order(Fixture* f) {
  tidemark_graph_memory* memory = NULL;
  tidemark_capture* capture = NULL;
  SUCCEEDS(tidemark_graph_memory_create(f->runtime, &memory));
  SUCCEEDS(tidemark_capture_begin(memory, f->stream, &capture));
  allocate(f, 100);
  tidemark_runtime_destroy(f->runtime);
  tidemark_graph_memory_destroy(memory);
  SUCCEEDS(tidemark_stream_synchronize(f->stream));
  tidemark_stream_destroy(f->stream);
  tidemark_capture_end(capture);
  *f = (Fixture){0};
}

const Case memory_cases[] = {CASE(the_accounts_follow_a_block),
                             CASE(every_kind_of_memory_has_its_pool_and_holds_bytes),
                             CASE(no_bytes_are_null),
                             CASE(an_oom_explains_itself_and_the_runtime_goes_on),
                             CASE(a_bad_free_changes_nothing),
                             CASE(a_borrowed_stream_reuses_at_once_and_a_bare_one_waits),
                             CASE(a_block_used_elsewhere_is_pending_after_its_free),
                             CASE(a_graph_keeps_what_was_freed_in_its_capture),
                             CASE(handles_go_in_any_order),
                             {0}};
