#pragma once

#include <mutex>

namespace tidemark::recording {

/// Whoever is waiting gets it next. With a plain mutex, a thread that is loading a file would take it back each time.
class FairMutex {
 public:
  void lock() {
    const std::scoped_lock next_in_line{queue_};
    held_.lock();
  }
  void unlock() { held_.unlock(); }

 private:
  std::mutex queue_;
  std::mutex held_;
};

}  // namespace tidemark::recording
