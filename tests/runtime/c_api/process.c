// Threads, forks and the exit.

#include <pthread.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cases.h"

static void* fail_and_leave_a_scope_open(void* unused) {
  EXPECT(strcmp(tidemark_last_error(), "") == 0 && tidemark_scope_current() == 0);
  REFUSED(tidemark_scope_pop(), "no scope to pop");
  SUCCEEDS(tidemark_scope_push("never popped"));
  return unused;
}

static void errors_and_scopes_belong_to_their_thread(Fixture* f) {
  REFUSED(tidemark_reset_peaks(NULL), "runtime is NULL");
  const char* message = tidemark_last_error();
  SUCCEEDS(tidemark_scope_push("main"));
  pthread_t thread;
  EXPECT(pthread_create(&thread, NULL, fail_and_leave_a_scope_open, NULL) == 0 && pthread_join(thread, NULL) == 0);
  SUCCEEDS(tidemark_scope_pop());
  allocate(f, 100);
  EXPECT(strcmp(message, "runtime is NULL") == 0);
}

static void* get_shared(void* device) {
  const tidemark_runtime_options options = {.struct_size = sizeof options, .device = device, .limit = "32MiB"};
  tidemark_runtime* runtime = NULL;
  SUCCEEDS(tidemark_runtime_shared(&options, &runtime));
  return runtime;
}

static void racing_threads_share_one_runtime(Fixture* f) {
  EXPECT(tidemark_runtime_shared_at(0) == NULL);
  pthread_t threads[4];
  for (int i = 0; i < 4; ++i) EXPECT(pthread_create(&threads[i], NULL, get_shared, (void*)f->device) == 0);
  for (int i = 0; i < 4; ++i) {
    void* runtime = NULL;
    EXPECT(pthread_join(threads[i], &runtime) == 0 && runtime == tidemark_runtime_shared_at(0));
  }
  EXPECT(tidemark_runtime_shared_at(1) == NULL);

  tidemark_runtime_options options = {.struct_size = sizeof options, .device = f->device};
  tidemark_runtime* shared = NULL;
  SUCCEEDS(tidemark_runtime_shared(&options, &shared));
  tidemark_runtime_destroy(shared);
  EXPECT(stats_of(shared, TIDEMARK_MEMORY_DEVICE).limit == 32 * MIB);
  options.limit = "16MiB";
  REFUSED(tidemark_runtime_shared(&options, &shared), "exists already");
}

static void a_forked_child_may_release_but_not_use(Fixture* f) {
  void* block = allocate(f, 100);
  const pid_t child = fork();
  if (child == 0) {
    SUCCEEDS(tidemark_free(f->runtime, block));
    FAILS(tidemark_allocate(f->runtime, 100, f->stream, NULL, &block), TIDEMARK_SYSTEM_ERROR, "forked");
    FAILS(tidemark_copy(block, "a", 1, f->stream), TIDEMARK_SYSTEM_ERROR, "forked");
    EXPECT(tidemark_runtime_shared_at(0) == NULL);
    tidemark_stream_destroy(f->stream);
    tidemark_runtime_destroy(f->runtime);
    _exit(EXIT_SUCCESS);
  }
  int status = -1;
  EXPECT(waitpid(child, &status, 0) == child && status == 0 && device_stats(f).requested == 100);
}

/// By now the thread's thread_local objects are gone.
static void fail_during_the_exit(void) {
  SUCCEEDS(tidemark_scope_push("exit"));
  SUCCEEDS(tidemark_scope_pop());
  REFUSED(tidemark_scope_pop(), "this thread has no scope to pop");
}

static void an_exit_handler_gets_its_errors(Fixture* f) {
  (void)f;
  EXPECT(atexit(fail_during_the_exit) == 0);
}

const Case process_cases[] = {CASE(errors_and_scopes_belong_to_their_thread),
                              CASE(racing_threads_share_one_runtime),
                              CASE(a_forked_child_may_release_but_not_use),
                              CASE(an_exit_handler_gets_its_errors),
                              {0}};
