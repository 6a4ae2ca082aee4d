#pragma once

#include <mutex>

// The library's process-wide locks, in the order in which they may be taken. fork() holds both, so a child finds them
// free and what they guard whole.
//
// What they guard is made as the library loads and never destroyed, so it is there for every static and thread-local
// destructor. It is not made on first use: a child would wait for ever on an initialisation begun by another thread.
namespace tidemark {

/// Held while a metrics server starts or stops.
extern std::mutex server_mutex;

/// Guards the small tables: call names, labels, memory sources and the like. Its holder waits for nothing and runs
/// none of the application's code, so it may be taken under any other lock.
extern std::mutex table_mutex;

}  // namespace tidemark
