#include "recorder/event_writer.hpp"

#include "tidemark/error.hpp"

namespace tidemark::events {

bool EventWriter::add_event(const recording::Event& event) {
  try {
    model_.apply(event);
  } catch (const InvalidInput& error) {
    if (causes_of_loss_.emplace(error.what()).second) {
      diagnose(std::string{"the recording drops events, and counts them: "} + error.what());
    }
    ++lost_;
    return false;
  }
  chunk_writer_.add(event);
  ++since_checkpoint_;
  return true;
}

void EventWriter::flush() {
  if (lost_ != 0) add(recording::Dropped{std::exchange(lost_, 0)});
  chunk_writer_.flush();
}

void EventWriter::write_checkpoint(bool for_everybody) {
  std::uint64_t size = 0;
  chunk_writer_.begin_checkpoint();
  model_.describe([&](const recording::Event& event) {
    chunk_writer_.add(event);
    ++size;
  });
  chunk_writer_.end_checkpoint();
  checkpoint_size_ = size;
  if (for_everybody) since_checkpoint_ = 0;
}

}  // namespace tidemark::events
