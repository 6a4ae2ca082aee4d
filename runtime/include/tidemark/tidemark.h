#ifndef TIDEMARK_TIDEMARK_H
#define TIDEMARK_TIDEMARK_H

// Tidemark for C99, and for any language that can call it. Link tidemark::runtime.
//
// - A call that can fail returns a status. It has then changed nothing, and tidemark_last_error says why.
// - Any thread may make any call. A handle must not be destroyed while another thread passes it to a call.
// - Handles may be destroyed in any order, and destroying NULL does nothing.
// - Text is UTF-8 that ends with a null. What is passed in is copied.
// - A struct begins with its own size, so that later versions can add members. Whatever is left zero takes its
//   default, as does everything if the options are NULL:
//
//       tidemark_runtime_options options = {.struct_size = sizeof options, .limit = "8GiB"};
//
// - In a forked child, freeing and destroying what the parent made does nothing, and using it fails.

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

// Errors

/// A later version may add statuses, so treat all but TIDEMARK_OK as failure.
typedef int32_t tidemark_status;
enum {
  TIDEMARK_OK = 0,
  TIDEMARK_INVALID_INPUT = 1,  ///< an argument, an option, a variable or a file is wrong
  TIDEMARK_OUT_OF_MEMORY = 2,  ///< a pool has no room; the runtime is still usable
  TIDEMARK_SYSTEM_ERROR = 3    ///< the driver or the operating system refused
};

/// Why this thread's last failed call failed, or "" if none has. It is valid until another call fails on this thread.
const char* tidemark_last_error(void);

/// Such as "1.2.3".
const char* tidemark_version(void);

/// An option that is on or off.
typedef int32_t tidemark_switch;
enum { TIDEMARK_DEFAULT = 0, TIDEMARK_ON = 1, TIDEMARK_OFF = 2 };

// Runtimes

/// The memory of one device: a stream-ordered caching allocator that appears in the process's metrics.
typedef struct tidemark_runtime tidemark_runtime;

/// An option left unset is read from the variable named beside it. Sizes are text, as there: "4096" or "8GiB".
typedef struct tidemark_runtime_options {
  size_t struct_size;
  const char* device;      ///< "cuda:N" or "host:N"; by default the first GPU, or else host:0. TIDEMARK_DEVICE
  const char* limit;       ///< the most device memory to reserve: a size, or a share such as "80%". TIDEMARK_LIMIT
  const char* host_limit;  ///< the same for each other kind of memory. TIDEMARK_HOST_LIMIT
  const char* max_cached;  ///< each pool gives back idle memory beyond this size. TIDEMARK_MAX_CACHED
  const char* backing;     ///< "pages" or "segments". TIDEMARK_BACKING
  tidemark_switch
      cross_stream_waits;  ///< at the limit, whether a stream waits, not the host. TIDEMARK_CROSS_STREAM_WAITS
  tidemark_switch debug;   ///< whether compute-sanitizer can see inside the pools. TIDEMARK_DEBUG
  const char* overflow;    ///< how much device memory may lie in host pages in place of an OOM. TIDEMARK_OVERFLOW
} tidemark_runtime_options;

tidemark_status tidemark_runtime_create(const tidemark_runtime_options* options, tidemark_runtime** runtime);
/// Its memory, with any blocks that are still live, goes back once its streams and graph memory are destroyed too.
void tidemark_runtime_destroy(tidemark_runtime* runtime);

/// The one runtime of a device that the whole process shares, which is made by the first call that names the device.
/// It lasts until the process ends, and destroying it does nothing. A later call that sets options besides the device
/// fails, unless they are those of the first.
tidemark_status tidemark_runtime_shared(const tidemark_runtime_options* options, tidemark_runtime** runtime);
/// The shared runtimes in the order that they were made, and NULL past the last.
tidemark_runtime* tidemark_runtime_shared_at(size_t index);

/// Lets the kernels and copies of another device use this runtime's memory. It fails if the backing is pages and the
/// hardware does not connect the two.
tidemark_status tidemark_runtime_share_with(tidemark_runtime* runtime, tidemark_runtime* peer);

/// The texts last as long as the runtime.
typedef struct tidemark_device_info {
  size_t struct_size;  ///< set it first; it is lowered if this version knows fewer members
  const char* name;    ///< "cuda:0" or "host:0"
  const char* model;
  const char* uuid;  ///< "GPU-...", even for a MIG slice's own; empty for a host device
  size_t capacity;
  const char* backing;  ///< of the runtime's device memory: "pages" or "segments"
} tidemark_device_info;

tidemark_status tidemark_runtime_device(const tidemark_runtime* runtime, tidemark_device_info* info);

// Streams

/// A queue of device work that a runtime knows.
typedef struct tidemark_stream tidemark_stream;

/// `name` shows in recordings, and may be NULL.
tidemark_status tidemark_stream_create(tidemark_runtime* runtime, const char* name, tidemark_stream** stream);
/// Wraps a cudaStream_t that stays alive until the result is destroyed. NULL is the default stream. The per-thread
/// default stream is treated as a bare one.
tidemark_status tidemark_stream_borrow(tidemark_runtime* runtime, void* native, const char* name,
                                       tidemark_stream** stream);
/// Wraps a cudaStream_t that may be destroyed at any time between calls that are given it. This is the slower path: a
/// block of it is reused only once all the device's work from before the free is done.
tidemark_status tidemark_stream_bare(tidemark_runtime* runtime, void* native, tidemark_stream** stream);
/// The same, but with the contract of PyTorch's and CuPy's pools: the stream itself reuses its blocks at once. Keep the
/// result, as each has blocks of its own. It goes on serving when a new stream gets the same value.
tidemark_status tidemark_stream_framework(tidemark_runtime* runtime, void* native, const char* name,
                                          tidemark_stream** stream);
/// It does not wait. The stream's blocks stay valid, and its cudaStream_t is never touched again.
void tidemark_stream_destroy(tidemark_stream* stream);

/// On a GPU, the result is a cudaStream_t.
tidemark_status tidemark_stream_native(const tidemark_stream* stream, void** native);
/// Blocks until the work queued so far is done.
tidemark_status tidemark_stream_synchronize(const tidemark_stream* stream);
/// Queues a copy between any two kinds of memory, the program's own included. The ranges may not overlap.
tidemark_status tidemark_copy(void* to, const void* from, size_t bytes, const tidemark_stream* stream);

// Blocks

typedef int32_t tidemark_memory_kind;
enum {
  TIDEMARK_MEMORY_DEVICE = 0,
  TIDEMARK_MEMORY_PINNED = 1,          ///< host memory that copies reach at full speed
  TIDEMARK_MEMORY_WRITE_COMBINED = 2,  ///< pinned memory that the host writes quickly and reads slowly
  TIDEMARK_MEMORY_MANAGED = 3,         ///< migrates between host and device on demand
  TIDEMARK_MEMORY_PAGEABLE = 4         ///< ordinary host memory
};

typedef struct tidemark_allocation_options {
  size_t struct_size;
  const char* label;  ///< names the owner, in recordings and out-of-memory errors
  size_t alignment;   ///< a power of two, up to 2 MiB. Every block is aligned to at least 512 bytes
  tidemark_memory_kind kind;
  uint32_t unused;  ///< leave it out: a later option will take its place
} tidemark_allocation_options;

/// A block that work queued on `stream` from now on may use, or NULL for 0 bytes. Its address never changes. If the
/// stream is being captured, the graph keeps the memory until it and its executables are destroyed.
tidemark_status tidemark_allocate(tidemark_runtime* runtime, size_t bytes, const tidemark_stream* stream,
                                  const tidemark_allocation_options* options, void** block);
/// Frees in the order of the block's stream, so work that is queued there may still use it. NULL is harmless. A double
/// free or a foreign pointer fails, and is also reported on standard error.
tidemark_status tidemark_free(tidemark_runtime* runtime, void* block);
/// Says that work on a further stream uses the block, so that its memory is not reused before the work queued there by
/// the time of the free is done. It orders nothing else.
tidemark_status tidemark_use_on(tidemark_runtime* runtime, const void* block, const tidemark_stream* stream);

// CUDA graphs

/// Keeps the addresses that a graph has captured. Blocks freed during a capture are reused within it and by nobody
/// else, until this is destroyed and the launches queued by then are done.
typedef struct tidemark_graph_memory tidemark_graph_memory;
/// While it lives, what is allocated or freed on one stream belongs to a graph.
typedef struct tidemark_capture tidemark_capture;

tidemark_status tidemark_graph_memory_create(tidemark_runtime* runtime, tidemark_graph_memory** memory);
void tidemark_graph_memory_destroy(tidemark_graph_memory* memory);
/// Says that the graph is launched on `stream`. Those it was captured on need not be named.
tidemark_status tidemark_graph_memory_launch_on(tidemark_graph_memory* memory, const tidemark_stream* stream);

/// Call it before cudaStreamBeginCapture, for each stream that takes part. It refuses a bare stream.
tidemark_status tidemark_capture_begin(tidemark_graph_memory* memory, const tidemark_stream* stream,
                                       tidemark_capture** capture);
/// Call it after cudaStreamEndCapture, whether or not that succeeded. It destroys `capture`.
void tidemark_capture_end(tidemark_capture* capture);

// Accounts

/// One pool at one moment. Always, reserved = requested + padding + pending + cached.
typedef struct tidemark_pool_stats {
  size_t struct_size;  ///< set it first; it is lowered if this version knows fewer members
  size_t reserved;     ///< physical memory taken from the driver
  size_t requested;    ///< live blocks, as asked for
  size_t padding;      ///< what rounding added to live blocks
  size_t pending;      ///< freed, but held for unfinished work elsewhere or for a graph
  size_t cached;       ///< free for reuse
  size_t peak_requested;
  size_t peak_reserved;
  size_t limit;
  size_t largest_hole;  ///< the largest stretch of cached memory
  uint64_t allocations;
  uint64_t frees;
  uint64_t hits;  ///< allocations that needed no new or remapped memory
  uint64_t misses;
  uint64_t remapped_pages;
  uint64_t ooms;
  size_t overflowed;      ///< the reserved memory that is in host pages
  size_t asleep;          ///< the reserved memory that the driver has until the runtime wakes
  size_t offloaded;       ///< what a framework has copied to the host and freed, to make room
  size_t overflow_limit;  ///< for `overflowed` and `offloaded` together
  uint64_t moved_to_host;
  uint64_t moved_to_device;
  uint64_t stalled_ns;  ///< how long those moves have held the program up
} tidemark_pool_stats;

/// It makes no driver call.
tidemark_status tidemark_stats(const tidemark_runtime* runtime, tidemark_memory_kind kind, tidemark_pool_stats* stats);
/// Starts every pool's peaks again from the present figures.
tidemark_status tidemark_reset_peaks(tidemark_runtime* runtime);
/// Gives idle memory back to the driver, waiting for the work that still uses it. `bytes`, which may be NULL, gets how
/// much. Nothing is given back during a capture.
tidemark_status tidemark_trim(tidemark_runtime* runtime, size_t* bytes);

// Leaving the device. A *name* is a block's label, any of the scopes that it was allocated under, or its category.

/// `limit` is a size, or a share such as "80%". To meet it, the runtime trims, spills and overflows. If that is not
/// enough, the old limit stays and the status is TIDEMARK_OUT_OF_MEMORY.
tidemark_status tidemark_set_limit(tidemark_runtime* runtime, const char* limit);

/// Cold blocks overflow before any other, and hot ones last.
typedef int32_t tidemark_advice;
enum { TIDEMARK_ADVICE_NONE = 0, TIDEMARK_ADVICE_COLD = 1, TIDEMARK_ADVICE_HOT = 2 };

/// For the live device block that has `address`, which need not be its start.
tidemark_status tidemark_advise(tidemark_runtime* runtime, const void* address, tidemark_advice advice);
/// For all blocks of a name, present and future, that have no advice of their own.
tidemark_status tidemark_advise_all(tidemark_runtime* runtime, const char* name, tidemark_advice advice);
/// `category` is "parameters", "gradients", "optimizer", "activations", "workspaces", "graph_pools" or "other".
tidemark_status tidemark_categorize(tidemark_runtime* runtime, const void* address, const char* category);
/// `answer` gets 1 if any live device block has the name, and otherwise 0.
tidemark_status tidemark_has_name(tidemark_runtime* runtime, const char* name, int32_t* answer);

typedef int32_t tidemark_sleep_action;
enum {
  TIDEMARK_SLEEP_SAVE = 0,    ///< the block is copied to pinned memory, and wakes with its contents
  TIDEMARK_SLEEP_KEEP = 1,    ///< it stays on the device, and may be used meanwhile
  TIDEMARK_SLEEP_DISCARD = 2  ///< its contents may be lost
};

/// Each list of names ends with NULL. `keep` outranks `save`, which outranks `discard`.
typedef struct tidemark_sleep_options {
  size_t struct_size;
  const char* const* keep;
  const char* const* save;
  const char* const* discard;
  tidemark_sleep_action otherwise;  ///< for blocks that have none of the names
  uint32_t unused;                  ///< leave it out: a later option will take its place
} tidemark_sleep_options;

/// Waits for the device's work, and gives its memory back to the driver. Until they wake, nothing may touch the blocks
/// that are not kept, but they may be freed. `bytes`, which may be NULL, gets how much sleeps that did not before. It
/// fails for a name that no live block has.
tidemark_status tidemark_sleep(tidemark_runtime* runtime, const tidemark_sleep_options* options, size_t* bytes);
/// Puts the blocks of those names, or with NULL all, back at their addresses. If it fails, they sleep on unharmed.
tidemark_status tidemark_wake(tidemark_runtime* runtime, const char* const* names, size_t* bytes);

// Scopes

/// Nested scopes, from the outermost in. It is valid for ever and on any thread, and 0 is outside them all.
typedef uint32_t tidemark_scope_path;

/// Names a phase of the program until the matching pop. What this thread allocates meanwhile is filed under it, and it
/// shows on the timeline and as an NVTX range. A thread that ends closes those it has left open.
tidemark_status tidemark_scope_push(const char* name);
/// Until the matching pop, this thread allocates under what tidemark_scope_current gave, perhaps on another thread.
/// It refuses any other number.
tidemark_status tidemark_scope_resume(tidemark_scope_path path);
/// Ends this thread's latest push or resume.
tidemark_status tidemark_scope_pop(void);
tidemark_scope_path tidemark_scope_current(void);

// The profiler

/// Publishes the process's telemetry while it lives. The variables take effect without one, once there is a runtime.
typedef struct tidemark_profiler tidemark_profiler;

/// An option left unset is read from the variable named beside it.
typedef struct tidemark_profiler_options {
  size_t struct_size;
  const char* metrics;          ///< where to serve /metrics: "9464", or "HOST:PORT". TIDEMARK_METRICS
  const char* record;           ///< a file to record in; %p stands for the process's id. TIDEMARK_RECORD
  const char* record_limit;     ///< the size past which the recording drops its oldest part. TIDEMARK_RECORD_LIMIT
  const char* call_log;         ///< a file to which every call appends a line of JSON. TIDEMARK_CALL_LOG
  tidemark_switch attach;       ///< whether this user's viewers may attach. TIDEMARK_ATTACH
  tidemark_switch stacks;       ///< whether allocations carry their native stack. TIDEMARK_STACKS
  tidemark_switch timing;       ///< whether calls read the clock. TIDEMARK_TIMING
  tidemark_switch call_stacks;  ///< whether the call log has stacks. TIDEMARK_CALL_STACKS
  tidemark_switch kernels;      ///< whether kernels, copies and memsets are traced. TIDEMARK_KERNELS
  uint32_t unused;              ///< leave it out: a later option will take its place
} tidemark_profiler_options;

tidemark_status tidemark_profiler_create(const tidemark_profiler_options* options, tidemark_profiler** profiler);
/// It finishes the recording, in which whatever is still live reads as a leak.
void tidemark_profiler_destroy(tidemark_profiler* profiler);
/// "127.0.0.1:9464", with the port that was really bound, or NULL. It lasts as long as the profiler.
const char* tidemark_profiler_metrics_address(const tidemark_profiler* profiler);
/// Where viewers attach, or NULL. It lasts as long as the profiler.
const char* tidemark_profiler_socket_path(const tidemark_profiler* profiler);

/// Traces the whole process's kernels after TIDEMARK_ON, and stops after any other value. Returns 1 if they are traced
/// now, and 0 if not. If CUPTI cannot be had, a message on standard error says why.
int32_t tidemark_trace_kernels(tidemark_switch on);

/// What a scrape would return now, in Prometheus's text format. Give it back with tidemark_text_free.
tidemark_status tidemark_metrics_text(char** text);
void tidemark_text_free(char* text);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
