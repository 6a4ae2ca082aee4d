#include "tidemark/recording/report.hpp"

#include <utility>

#include "tidemark/error.hpp"
#include "tidemark/units.hpp"

#include "analysis/report/live_holders.hpp"

namespace tidemark::recording {

Report Report::read(std::string_view target, std::size_t max_bytes) { return read(Source{target, max_bytes}); }

Report Report::read(const Source& source) {
  source.wait_until_ready();
  await_live_holders(source);
  const History& history = source.history();
  // The status is taken before the model, so that a source that has finished has no events after the model's.
  Source::Status source_status = source.status();
  if (source_status.state != Source::State::finished && history.event_count() == 0) {
    throw SystemError{quote(source.name()) + " has not sent its state in time"};
  }
  Report report{history, history.latest(), std::move(source_status)};
  report.name = source.name();
  report.peaks = owned_peaks(history, report);
  return report;
}

Report::Report(const History& history, std::shared_ptr<const HeapModel> latest, Source::Status source_status)
    : Summary{history, std::move(latest), std::move(source_status)}, findings{detect_findings(*this)} {}

std::vector<Frame> Report::stack_of(OriginId origin) const { return resolver_->resolve(*end, origin); }

}  // namespace tidemark::recording
