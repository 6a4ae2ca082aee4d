// Bad arguments, and callers that were built with another version of the header.

#include "cases.h"

static void a_null_argument_is_named(Fixture* f) {
  void* block = NULL;
  tidemark_capture* capture = NULL;
  REFUSED(tidemark_runtime_create(NULL, NULL), "runtime is NULL");
  REFUSED(tidemark_runtime_shared(NULL, NULL), "runtime is NULL");
  REFUSED(tidemark_runtime_device(f->runtime, NULL), "info is NULL");
  REFUSED(tidemark_stream_create(f->runtime, "name", NULL), "stream is NULL");
  REFUSED(tidemark_stream_synchronize(NULL), "stream is NULL");
  REFUSED(tidemark_allocate(NULL, 1, f->stream, NULL, &block), "runtime is NULL");
  REFUSED(tidemark_allocate(f->runtime, 1, NULL, NULL, &block), "stream is NULL");
  REFUSED(tidemark_allocate(f->runtime, 1, f->stream, NULL, NULL), "block is NULL");
  REFUSED(tidemark_copy(NULL, "a", 1, f->stream), "to is NULL");
  REFUSED(tidemark_copy(&block, NULL, 1, f->stream), "from is NULL");
  REFUSED(tidemark_capture_begin(NULL, f->stream, &capture), "memory is NULL");
  REFUSED(tidemark_stats(f->runtime, TIDEMARK_MEMORY_DEVICE, NULL), "stats is NULL");
  REFUSED(tidemark_scope_push(NULL), "name is NULL");
  REFUSED(tidemark_metrics_text(NULL), "text is NULL");
  EXPECT(device_stats(f).allocations == 0);

  tidemark_runtime_destroy(NULL);
  tidemark_stream_destroy(NULL);
  tidemark_graph_memory_destroy(NULL);
  tidemark_capture_end(NULL);
  tidemark_profiler_destroy(NULL);
  tidemark_text_free(NULL);
  EXPECT(tidemark_profiler_metrics_address(NULL) == NULL && tidemark_profiler_socket_path(NULL) == NULL);
}

static tidemark_status create_with(tidemark_runtime_options options) {
  tidemark_runtime* runtime = NULL;
  options.struct_size = sizeof options;
  const tidemark_status status = tidemark_runtime_create(&options, &runtime);
  EXPECT(runtime == NULL);
  return status;
}

static tidemark_status allocate_with(const Fixture* f, tidemark_allocation_options options) {
  void* block = NULL;
  options.struct_size = sizeof options;
  return tidemark_allocate(f->runtime, 1, f->stream, &options, &block);
}

static void a_bad_option_is_named(Fixture* f) {
  REFUSED(create_with((tidemark_runtime_options){.device = "%s\n\xff"}), "\"%s\\n\\xff\" is not a device");
  REFUSED(create_with((tidemark_runtime_options){.limit = "12G"}), "limit: ");
  REFUSED(create_with((tidemark_runtime_options){.host_limit = "101%"}), "host_limit: ");
  REFUSED(create_with((tidemark_runtime_options){.max_cached = ""}), "max_cached: ");
  REFUSED(create_with((tidemark_runtime_options){.backing = "tape"}), "backing: ");
  REFUSED(create_with((tidemark_runtime_options){.cross_stream_waits = 3}), "cross_stream_waits: 3");
  REFUSED(create_with((tidemark_runtime_options){.debug = 3}), "debug: 3");
  REFUSED(create_with((tidemark_runtime_options){.backing = "pages", .debug = TIDEMARK_ON}), "debug needs segments");
  REFUSED(allocate_with(f, (tidemark_allocation_options){.kind = 5}), "kind: 5");
  REFUSED(allocate_with(f, (tidemark_allocation_options){.kind = -1}), "kind: -1");
  REFUSED(allocate_with(f, (tidemark_allocation_options){.alignment = 768}), "alignment: 768");
  REFUSED(allocate_with(f, (tidemark_allocation_options){.unused = 1}), "byte 28 is not zero");
}

static void a_size_that_was_not_set_is_refused(Fixture* f) {
  const size_t sizes[] = {0, 13, SIZE_MAX - 7};
  for (size_t i = 0; i < sizeof sizes / sizeof *sizes; ++i) {
    const tidemark_allocation_options options = {.struct_size = sizes[i]};
    tidemark_pool_stats stats = {.struct_size = sizes[i]};
    void* block = NULL;
    REFUSED(tidemark_allocate(f->runtime, 1, f->stream, &options, &block), "options: struct_size");
    REFUSED(tidemark_stats(f->runtime, TIDEMARK_MEMORY_DEVICE, &stats), "stats: struct_size");
  }
}

static void an_older_callers_structs_end_where_it_says(Fixture* f) {
  const tidemark_allocation_options options = {.struct_size = offsetof(tidemark_allocation_options, kind), .kind = 99};
  void* block = NULL;
  SUCCEEDS(tidemark_allocate(f->runtime, 100, f->stream, &options, &block));

  tidemark_pool_stats stats = {.struct_size = offsetof(tidemark_pool_stats, padding), .padding = 7};
  SUCCEEDS(tidemark_stats(f->runtime, TIDEMARK_MEMORY_DEVICE, &stats));
  EXPECT(stats.struct_size == offsetof(tidemark_pool_stats, padding) && stats.requested == 100 && stats.padding == 7);
}

static void a_newer_caller_works_until_it_sets_a_newer_option(Fixture* f) {
  struct {
    tidemark_allocation_options known;
    size_t newer;
  } options = {{.struct_size = sizeof options}, 0};
  void* block = NULL;
  SUCCEEDS(tidemark_allocate(f->runtime, 100, f->stream, &options.known, &block));
  options.newer = 1;
  REFUSED(tidemark_allocate(f->runtime, 100, f->stream, &options.known, &block), "belongs to no option");

  struct {
    tidemark_pool_stats known;
    size_t newer;
  } stats = {{.struct_size = sizeof stats}, 7};
  SUCCEEDS(tidemark_stats(f->runtime, TIDEMARK_MEMORY_DEVICE, &stats.known));
  EXPECT(stats.known.struct_size == sizeof stats.known && stats.known.requested == 100 && stats.newer == 7);
}

/// Members are only ever added at the end, so these figures never change.
static void the_layouts_are_those_of_the_first_release(Fixture* f) {
  (void)f;
  EXPECT(offsetof(tidemark_runtime_options, debug) == 52);
  EXPECT(offsetof(tidemark_device_info, capacity) == 32);
  EXPECT(offsetof(tidemark_allocation_options, kind) == 24);
  EXPECT(offsetof(tidemark_pool_stats, ooms) == 120);
  EXPECT(offsetof(tidemark_profiler_options, call_stacks) == 52);
}

const Case argument_cases[] = {CASE(a_null_argument_is_named),
                               CASE(a_bad_option_is_named),
                               CASE(a_size_that_was_not_set_is_refused),
                               CASE(an_older_callers_structs_end_where_it_says),
                               CASE(a_newer_caller_works_until_it_sets_a_newer_option),
                               CASE(the_layouts_are_those_of_the_first_release),
                               {0}};
