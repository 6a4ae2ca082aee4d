#include "session/messages.hpp"

#include <cstring>

#include "tidemark/units.hpp"

#include "format/field_reader.hpp"
#include "format/field_writer.hpp"

namespace tidemark::run {
namespace {

using prometheus::ClientMetric;
using prometheus::MetricFamily;
using prometheus::MetricType;
using recording::FieldReader;
using recording::FieldWriter;
using recording::Is;

using Length = std::uint32_t;
constexpr std::size_t max_message_bytes = 64_MiB;

/// A program may bring a Tidemark of its own, so this rises whenever a message changes.
constexpr std::uint32_t protocol = 1;

// As in a recording, one list of fields serves both directions.

void each(const auto& list, FieldWriter& io, const auto& transfer) {
  io(std::uint64_t{list.size()});
  for (const auto& item : list) transfer(item);
}

/// The list grows as its items are read, so a false count runs into the message's end and not out of memory.
void each(auto& list, FieldReader& io, const auto& transfer) {
  for (std::uint64_t left = io.number(); left > 0; --left) transfer(list.emplace_back());
}

void transfer_type(MetricType type, FieldWriter& io) { io(type); }

void transfer_type(MetricType& type, FieldReader& io) {
  type = static_cast<MetricType>(io.number_up_to(static_cast<std::uint64_t>(MetricType::Histogram), "no such type"));
}

void transfer_series(Is<ClientMetric> auto& series, MetricType type, auto& io) {
  each(series.label, io, [&](auto& label) { io(label.name, label.value); });
  if (type == MetricType::Counter) return io(series.counter.value);
  if (type == MetricType::Gauge) return io(series.gauge.value);
  io(series.histogram.sample_count, series.histogram.sample_sum);
  each(series.histogram.bucket, io, [&](auto& bucket) { io(bucket.cumulative_count, bucket.upper_bound); });
}

void transfer_metrics(Is<Metrics> auto& metrics, auto& io) {
  each(metrics, io, [&](auto& family) {
    io(family.name, family.help);
    transfer_type(family.type, io);
    each(family.metric, io, [&](auto& series) { transfer_series(series, family.type, io); });
  });
}

std::string message_of(const auto& write) {
  std::string message(sizeof(Length), '\0');
  FieldWriter writer{message, message.size(), 0};
  write(writer);
  message.resize(writer.used());
  const auto length = static_cast<Length>(message.size() - sizeof(Length));
  std::memcpy(message.data(), &length, sizeof length);
  return message;
}

}  // namespace

std::string encode(const Handshake& handshake) {
  return message_of([&](FieldWriter& io) { io(protocol, handshake.process, handshake.rank, handshake.recording); });
}

std::string encode(const Metrics& metrics) {
  return message_of([&](FieldWriter& io) { transfer_metrics(metrics, io); });
}

std::optional<std::string> take_message(std::string& received) {
  Length length = 0;
  if (received.size() < sizeof length) return std::nullopt;
  std::memcpy(&length, received.data(), sizeof length);
  if (length > max_message_bytes) throw InvalidInput{"its message is larger than " + format_size(max_message_bytes)};
  if (received.size() < sizeof length + length) return std::nullopt;
  std::string fields = received.substr(sizeof length, length);
  received.erase(0, sizeof length + length);
  return fields;
}

Handshake decode_handshake(std::string_view fields) {
  FieldReader io{fields};
  if (io.number() != protocol) throw InvalidInput{"it has another version of Tidemark"};
  Handshake handshake;
  io(handshake.process, handshake.rank, handshake.recording);
  return handshake;
}

Metrics decode_metrics(std::string_view fields) {
  FieldReader io{fields};
  Metrics metrics;
  transfer_metrics(metrics, io);
  return metrics;
}

}  // namespace tidemark::run
