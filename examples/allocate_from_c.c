// The C API: a block makes a round trip through the device, and a request that cannot be met explains itself.

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tidemark/tidemark.h>

static void check(tidemark_status status) {
  if (status == TIDEMARK_OK) return;
  fprintf(stderr, "%s\n", tidemark_last_error());
  exit(EXIT_FAILURE);
}

int main(void) {
  const tidemark_runtime_options options = {.struct_size = sizeof options, .limit = "64MiB"};
  tidemark_runtime* runtime = NULL;
  tidemark_stream* stream = NULL;
  check(tidemark_runtime_create(&options, &runtime));
  check(tidemark_stream_create(runtime, "compute", &stream));

  const tidemark_allocation_options weights = {.struct_size = sizeof weights, .label = "weights"};
  void* block = NULL;
  check(tidemark_scope_push("load"));
  check(tidemark_allocate(runtime, 48 << 20, stream, &weights, &block));
  check(tidemark_scope_pop());

  const char sent[] = "there and back";
  char received[sizeof sent] = "";
  check(tidemark_copy(block, sent, sizeof sent, stream));
  check(tidemark_copy(received, block, sizeof sent, stream));
  check(tidemark_stream_synchronize(stream));

  void* second = NULL;
  const tidemark_status refusal = tidemark_allocate(runtime, 32 << 20, stream, NULL, &second);
  printf("%s\n\n", tidemark_last_error());
  check(tidemark_free(runtime, block));

  tidemark_device_info device = {.struct_size = sizeof device};
  tidemark_pool_stats stats = {.struct_size = sizeof stats};
  check(tidemark_runtime_device(runtime, &device));
  check(tidemark_stats(runtime, TIDEMARK_MEMORY_DEVICE, &stats));
  printf("%s: \"%s\", with a peak of %zu MiB\n", device.name, received, stats.peak_requested >> 20);

  tidemark_stream_destroy(stream);
  tidemark_runtime_destroy(runtime);
  return refusal == TIDEMARK_OUT_OF_MEMORY && strcmp(sent, received) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
