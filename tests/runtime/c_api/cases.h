#ifndef TIDEMARK_TESTS_C_API_CASES_H
#define TIDEMARK_TESTS_C_API_CASES_H

#include <stdbool.h>
#include <string.h>
#include <tidemark/tidemark.h>

#define MIB ((size_t)1 << 20)

/// Each ends the program if it does not hold.
#define EXPECT(condition) expect((condition), #condition, __FILE__, __LINE__)
#define SUCCEEDS(call) EXPECT((call) == TIDEMARK_OK)
#define FAILS(call, status, words) EXPECT((call) == (status) && strstr(tidemark_last_error(), (words)) != NULL)
#define REFUSED(call, words) FAILS(call, TIDEMARK_INVALID_INPUT, words)

void expect(bool holds, const char* condition, const char* file, int line);

/// Every case gets a new runtime with a limit of 64 MiB. One that destroys a handle sets it to NULL.
typedef struct Fixture {
  const char* device;
  tidemark_runtime* runtime;
  tidemark_stream* stream;
} Fixture;

typedef struct Case {
  const char* name;
  void (*run)(Fixture*);
} Case;
#define CASE(function) {#function, function}

/// Each ends with an empty case.
extern const Case argument_cases[], memory_cases[], observation_cases[], process_cases[], relocation_cases[];

void* allocate(const Fixture* fixture, size_t bytes);
tidemark_pool_stats stats_of(const tidemark_runtime* runtime, tidemark_memory_kind kind);
tidemark_pool_stats device_stats(const Fixture* fixture);

#endif
