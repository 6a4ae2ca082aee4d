#pragma once

#include <mutex>

namespace tidemark::recording {

/// A mutex that goes to a waiting thread next. With a plain mutex, the thread that loads a file would starve the
/// others.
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
