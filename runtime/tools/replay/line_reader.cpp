#include "tools/replay/line_reader.hpp"

#include <algorithm>
#include <cerrno>
#include <new>
#include <system_error>

#include <fmt/format.h>
#include <zstd_errors.h>

#include "tidemark/error.hpp"

namespace tidemark::replay {
namespace {

constexpr std::string_view zstd_magic = "\x28\xB5\x2F\xFD";
constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";

[[noreturn]] void cannot_read(std::string_view name) {
  throw InvalidInput{fmt::format("{}: cannot be read: {}", name, std::generic_category().message(errno))};
}

}  // namespace

LineReader::LineReader(const std::filesystem::path& path) : name_{path.string()}, file_{path, std::ios::binary} {
  if (!file_) cannot_read(name_);
  const std::string_view start = read();
  if (path.extension() == ".zst" || start.starts_with(zstd_magic)) {
    zstd_.reset(ZSTD_createDCtx());
    if (!zstd_) throw std::bad_alloc{};
    compressed_ = {.src = start.data(), .size = start.size()};
  } else {
    text_ = start;
  }
}

std::optional<std::string_view> LineReader::next() {
  ++line_number_;
  if (after_carriage_return_ && has_text() && text_.front() == '\n') text_.remove_prefix(1);
  if (!has_text()) return std::nullopt;

  line_.clear();
  while (has_text()) {
    const auto* end = std::ranges::find_if(text_, [](char c) { return c == '\n' || c == '\r' || c == '\0'; });
    line_.append(text_.begin(), end);
    text_ = {end, text_.end()};
    if (line_.size() > max_line_bytes)
      fail(fmt::format("the line is longer than the limit of {} bytes", max_line_bytes));
    if (text_.empty()) continue;

    if (text_.front() == '\0') fail("found a NUL byte: the file is UTF-16 or binary, and must be UTF-8 text or zstd");
    after_carriage_return_ = text_.front() == '\r';
    text_.remove_prefix(1);
    break;
  }
  return std::string_view{line_}.substr(line_.starts_with(byte_order_mark) ? byte_order_mark.size() : 0);
}

void LineReader::require_room(std::uint64_t memory) const {
  try {
    limit_.require(memory);
  } catch (const ReadLimitExceeded& error) {
    fail(error.what());
  }
}

void LineReader::fail_at(std::uint32_t line, std::string_view cause) const {
  throw InvalidInput{fmt::format("{}:{}: {}", name_, line, cause)};
}

bool LineReader::has_text() {
  if (text_.empty()) text_ = zstd_ ? decompress() : read();
  return !text_.empty();
}

std::string_view LineReader::read() {
  file_.read(file_buffer_.data(), std::ssize(file_buffer_));
  if (file_.bad()) cannot_read(name_);
  file_bytes_ += static_cast<std::uint64_t>(file_.gcount());
  limit_.note_input_size(file_bytes_);
  return {file_buffer_.data(), static_cast<std::size_t>(file_.gcount())};
}

std::string_view LineReader::decompress() {
  ZSTD_outBuffer text{.dst = text_buffer_.data(), .size = text_buffer_.size()};
  while (text.pos == 0) {
    // zstd leaves a frame's last byte unread until all its text is out, so the end of the input is the end of the text.
    if (compressed_.pos == compressed_.size) {
      const std::string_view more = read();
      if (more.empty() && inside_frame_) fail("the zstd data is truncated");
      if (more.empty()) break;
      compressed_ = {.src = more.data(), .size = more.size()};
    }
    const std::size_t result = ZSTD_decompressStream(zstd_.get(), &text, &compressed_);
    if (ZSTD_getErrorCode(result) == ZSTD_error_memory_allocation) throw std::bad_alloc{};
    if (ZSTD_isError(result) != 0) fail(fmt::format("zstd cannot decompress it: {}", ZSTD_getErrorName(result)));
    inside_frame_ = result != 0;
  }
  // The text is not kept, but holding it to the limit too bounds the time that a small file can take.
  expanded_bytes_ += text.pos;
  require_room(expanded_bytes_);
  return {text_buffer_.data(), text.pos};
}

}  // namespace tidemark::replay
