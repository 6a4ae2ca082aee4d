#include <csignal>
#include <filesystem>

#include <sys/resource.h>

#include "tidemark/serialization.hpp"

#include "runtime/storage/support.hpp"
#include "support/process.hpp"

namespace tidemark::test {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;

class Files : public Storage {
 protected:
  std::vector<fs::path> listing() const { return {fs::directory_iterator{folder.path()}, {}}; }
  std::vector<int> saved() { return values_of<int>(load(runtime, path).buffer()); }

  const TemporaryFolder folder;
  const fs::path path = folder.path() / "weights.tdmb";
};

/// While it lives, writes fail as on a full disk once a file has this many bytes.
class FileSizeLimit {
 public:
  explicit FileSizeLimit(rlim_t bytes) {
    getrlimit(RLIMIT_FSIZE, &previous_);
    const rlimit limit{.rlim_cur = bytes, .rlim_max = previous_.rlim_max};
    setrlimit(RLIMIT_FSIZE, &limit);
  }
  ~FileSizeLimit() {
    setrlimit(RLIMIT_FSIZE, &previous_);
    std::signal(SIGXFSZ, handler_);
  }

 private:
  rlimit previous_{};
  sighandler_t handler_ = std::signal(SIGXFSZ, SIG_IGN);
};

TEST_F(Files, AreReplacedThroughLinksAndKeepTheirPermissions) {
  constexpr fs::perms private_file = fs::perms::owner_read | fs::perms::owner_write;
  const fs::path link = folder.path() / "latest";
  save(counting<int>(2), path);
  fs::permissions(path, private_file);
  fs::create_symlink(path, link);

  save(counting<int>(3), link);
  EXPECT_THAT(saved(), ElementsAre(0, 1, 2));
  EXPECT_EQ(fs::status(path).permissions(), private_file);
  EXPECT_THAT(listing(), testing::UnorderedElementsAre(path, link));
}

TEST_F(Files, AFailedSaveKeepsTheOldOne) {
  save(counting<int>(2), path);
  const Buffer<int> larger = counting<int>(10'000);
  const std::string message = message_of<SystemError>([&] {
    const FileSizeLimit limit{1000};
    save(larger, path);
  });
  EXPECT_EQ(message, path.string() + ": cannot be written: File too large");
  EXPECT_REFUSED(save(runtime.buffer<int>(1_GiB, {.zeroed = true}), path),
                 "weights.tdmb: a record of 4.00 GiB does not fit");
  EXPECT_REFUSED(save(runtime.buffer<int>(1), path), "before anything was written");
  EXPECT_THAT(saved(), ElementsAre(0, 1));
  EXPECT_THAT(listing(), ElementsAre(path));
}

TEST_F(Files, ABadPathIsNamed) {
  EXPECT_REFUSED(load(runtime, path), "weights.tdmb: cannot be read: No such file");
  EXPECT_REFUSED(load(runtime, folder.path()), "not a regular file");
  EXPECT_REFUSED(save(counting<int>(1), folder.path()), "not a regular file");
  EXPECT_THAT(message_of<SystemError>([&] { save(counting<int>(1), folder.path() / "absent/x"); }),
              testing::HasSubstr("absent/x: cannot be written: No such file"));
}

TEST_F(Files, DamageIsNamedWithItsCause) {
  save(counting<int>(100), path);
  std::string bytes = read_file(path);
  EXPECT_REFUSED(load(runtime, folder.write("cut", bytes.substr(0, 200))), "cut: the record is truncated");
  EXPECT_REFUSED(load(runtime, folder.write("empty", "")), "empty: the record is truncated");
  bytes[200] ^= 1;
  EXPECT_REFUSED(load(runtime, folder.write("flipped", bytes)), "flipped: the record was altered");
  EXPECT_REFUSED(load(runtime, folder.write("notes", "some text that is long enough")),
                 "notes: this is not a Tidemark");
}

TEST_F(Files, OverTheLimitAreNotRead) {
  save(counting<int>(100), path);
  EXPECT_REFUSED(load(runtime, path, {.max_bytes = 400}), "over the limit of 400");
  fs::resize_file(path, 64_GiB);
  EXPECT_REFUSED(load(runtime, path, {.max_bytes = SIZE_MAX}), "limited to 2 GiB");
}

// The samples are never made again: they stand for the files that users have.
TEST_F(Files, OfVersionOneStillOpen) {
  const fs::path samples = prefix() / "share/tidemark/samples";
  const auto sample = [&](const std::string& name) { return load(stream(), samples / name); };
  EXPECT_THAT(values_of<std::int16_t>(sample("v1-plain.tdmb").buffer()), ElementsAre(-1, 0, 258));
  EXPECT_THAT(strings_of(sample("v1-strings.tdmb").strings()), ElementsAre("ebb", "", "潮"));
  EXPECT_EQ(values_of<double>(decompress(sample("v1-zstd.tdmb").compressed())), std::vector<double>(100, 0.5));
  EXPECT_THAT(values_of<float>(decompress(sample("v1-bf16.tdmb").compressed())), ElementsAre(1, -2.5));
  EXPECT_THAT(values_of<double>(decompress(sample("v1-f16.tdmb").compressed())), ElementsAre(0.25, 65'504));

  const Stored tensor = sample("v1-tensor.tdmb");
  EXPECT_THAT(values_of<float>(tensor.buffer()), ElementsAre(1, 4, 2, 5, 3, 6));
  const Stored::Shape shape = tensor.shape().value_or(Stored::Shape{});
  EXPECT_THAT(shape.extents, ElementsAre(2, 3));
  EXPECT_THAT(shape.strides, ElementsAre(1, 2));

  const Stored scalar = sample("v1-scalar.tdmb");
  EXPECT_THAT(values_of<std::int64_t>(scalar.buffer()), ElementsAre(-7));
  EXPECT_THAT(scalar.shape(), testing::Optional(testing::Field(&Stored::Shape::extents, testing::IsEmpty())));

  for (const ElementType type : every_type()) {
    const AnyBuffer buffer = sample("types/v1-" + std::string{to_string(type)} + ".tdmb").buffer();
    EXPECT_EQ(buffer.type(), type);
    EXPECT_EQ(bytes_of(buffer), Bytes(8, std::byte{1})) << to_string(type);
  }
}

}  // namespace
}  // namespace tidemark::test
