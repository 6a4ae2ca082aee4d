// Scopes, the device's description and the profiler. The Python package's tests read the recordings.

#include "cases.h"

static void scopes_nest_and_resume(Fixture* f) {
  (void)f;
  SUCCEEDS(tidemark_scope_push("step"));
  const tidemark_scope_path step = tidemark_scope_current();
  SUCCEEDS(tidemark_scope_push("forward"));
  const tidemark_scope_path forward = tidemark_scope_current();
  EXPECT(step != 0 && forward != 0 && step != forward);
  SUCCEEDS(tidemark_scope_pop());
  EXPECT(tidemark_scope_current() == step);
  SUCCEEDS(tidemark_scope_pop());

  SUCCEEDS(tidemark_scope_resume(step));
  SUCCEEDS(tidemark_scope_push("forward"));
  EXPECT(tidemark_scope_current() == forward);
  SUCCEEDS(tidemark_scope_pop());
  SUCCEEDS(tidemark_scope_pop());

  REFUSED(tidemark_scope_pop(), "no scope to pop");
  REFUSED(tidemark_scope_resume(forward + 1000), "path: ");
  REFUSED(tidemark_scope_resume(UINT32_MAX), "path: ");
  EXPECT(tidemark_scope_current() == 0);
}

static void the_device_describes_itself(Fixture* f) {
  tidemark_device_info info = {.struct_size = sizeof info};
  SUCCEEDS(tidemark_runtime_device(f->runtime, &info));
  EXPECT(strcmp(info.name, f->device) == 0 && info.model[0] != '\0' && info.capacity >= 64 * MIB);
  EXPECT((info.uuid[0] != '\0') == (strncmp(f->device, "cuda", 4) == 0));
}

static void a_profiler_opens_only_what_it_is_asked_to(Fixture* f) {
  (void)f;
  tidemark_profiler* profiler = NULL;
  SUCCEEDS(tidemark_profiler_create(NULL, &profiler));
  EXPECT(tidemark_profiler_metrics_address(profiler) == NULL && tidemark_profiler_socket_path(profiler) == NULL);
  EXPECT(tidemark_trace_kernels(TIDEMARK_OFF) == 0);
  tidemark_profiler_destroy(profiler);

  tidemark_profiler_options options = {.struct_size = sizeof options, .metrics = "127.0.0.1:0"};
  SUCCEEDS(tidemark_profiler_create(&options, &profiler));
  const char* address = tidemark_profiler_metrics_address(profiler);
  EXPECT(strncmp(address, "127.0.0.1:", 10) == 0 && strcmp(address, options.metrics) != 0);
  tidemark_profiler_destroy(profiler);

  options.record_limit = "1KiB";
  REFUSED(tidemark_profiler_create(&options, &profiler), "at least 1.00 MiB");
}

static void the_metrics_count_a_block(Fixture* f) {
  allocate(f, 123457);
  char* text = NULL;
  SUCCEEDS(tidemark_metrics_text(&text));
  EXPECT(strstr(text, "} 123457\n") != NULL && strstr(text, f->device) != NULL);
  tidemark_text_free(text);
}

const Case observation_cases[] = {CASE(scopes_nest_and_resume),
                                  CASE(the_device_describes_itself),
                                  CASE(a_profiler_opens_only_what_it_is_asked_to),
                                  CASE(the_metrics_count_a_block),
                                  {0}};
