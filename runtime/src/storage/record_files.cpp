#include <cerrno>
#include <cstdio>
#include <memory>
#include <system_error>

#include <fmt/format.h>

#include "tidemark/call.hpp"
#include "tidemark/output_file.hpp"

#include "storage/record.hpp"

namespace tidemark {
namespace {

namespace fs = std::filesystem;

const Call save_call{"save", CallKind::api};
const Call load_call{"load", CallKind::api};

using File = std::unique_ptr<std::FILE, decltype([](std::FILE* file) { std::fclose(file); })>;

void check(bool succeeded) {
  if (!succeeded) throw std::system_error{errno, std::generic_category()};
}

/// A device or a pipe cannot be replaced whole, and has no size to hold against the limit.
void require_regular(fs::file_status status) {
  if (fs::exists(status) && !fs::is_regular_file(status)) throw InvalidInput{"it is not a regular file"};
}

void replace_file(const fs::path& path, const flatbuffers::DetachedBuffer& contents) {
  require_regular(fs::status(path));
  OutputFile file{path};
  std::fwrite(contents.data(), 1, contents.size(), file.stream());
  file.commit();
}

std::vector<std::byte> read_file(const fs::path& path, const LoadOptions& options) {
  require_regular(fs::status(path));
  const std::size_t size = fs::file_size(path);
  detail::require_readable_size(size, options);

  const File file{std::fopen(path.c_str(), "rbe")};
  check(file != nullptr);
  std::vector<std::byte> bytes(size);
  if (size != 0) bytes.resize(std::fread(bytes.data(), 1, size, file.get()));
  check(std::ferror(file.get()) == 0);
  return bytes;
}

}  // namespace

void save(const Stored& stored, const fs::path& path) {
  const CallScope scope{save_call};
  try {
    replace_file(path, detail::write_record(stored, max_record_bytes));
  } catch (const InvalidInput& error) {
    throw InvalidInput{fmt::format("{}: {}", path.string(), error.what())};
  } catch (const std::system_error& error) {
    throw SystemError{fmt::format("{}: cannot be written: {}", path.string(), error.code().message())};
  }
}

Stored load(const RuntimeRef& runtime, const fs::path& path, const LoadOptions& options) {
  const CallScope scope{load_call};
  try {
    return deserialize(runtime, read_file(path, options), options);
  } catch (const InvalidInput& error) {
    throw InvalidInput{fmt::format("{}: {}", path.string(), error.what())};
  } catch (const std::system_error& error) {
    throw InvalidInput{fmt::format("{}: cannot be read: {}", path.string(), error.code().message())};
  }
}

}  // namespace tidemark
