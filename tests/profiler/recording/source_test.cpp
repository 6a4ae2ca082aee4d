#include "tidemark/recording/source.hpp"

#include <thread>
#include <utility>

#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "profiler/recording/checks.hpp"
#include "profiler/recording/reference.hpp"
#include "profiler/recording/streams.hpp"
#include "support/process.hpp"

namespace tidemark::test {
namespace {

using namespace recording;

/// Plays a program's end of a socket. Its file stays when it goes, as after a crash.
class FakeProgram {
 public:
  explicit FakeProgram(const std::filesystem::path& path) {
    sockaddr_un address{.sun_family = AF_UNIX};
    path.native().copy(address.sun_path, sizeof address.sun_path - 1);
    EXPECT_EQ(bind(listener_, reinterpret_cast<const sockaddr*>(&address), sizeof address), 0);
    EXPECT_EQ(listen(listener_, 4), 0);
  }
  FakeProgram(const FakeProgram&) = delete;
  FakeProgram& operator=(const FakeProgram&) = delete;
  ~FakeProgram() {
    hang_up();
    close(listener_);
  }

  std::unique_ptr<Source> attach(const std::string& target, const std::string& handshake) {
    const std::jthread answer{[&] {
      while (!take_caller()) std::this_thread::yield();
      say(handshake);
    }};
    return std::make_unique<Source>(target);
  }

  bool take_caller() { return (viewer_ = accept(listener_, nullptr, nullptr)) >= 0; }
  void say(const std::string& bytes) const { EXPECT_EQ(send(viewer_, bytes.data(), bytes.size(), 0), bytes.size()); }
  void hang_up() {
    if (viewer_ >= 0) close(std::exchange(viewer_, -1));
  }

 private:
  int listener_ = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);
  int viewer_ = -1;
};

class Sources : public testing::Test {
 protected:
  std::unique_ptr<Source> load(std::string_view bytes, std::size_t max_bytes = History::default_max_bytes) const {
    std::filesystem::remove(folder.path() / "run.tidemark");  // overwriting a file waits for the disk
    auto source = std::make_unique<Source>(folder.write("run.tidemark", bytes).native(), max_bytes);
    source->wait_until_ready();
    return source;
  }

  static testing::AssertionResult cannot_open(const std::string& target, std::string_view cause) {
    return is_refused([&] { const Source source{target}; }, "\"" + target + "\": " + std::string{cause});
  }

  TemporaryFolder folder;
  ScopedVariable sockets{"TIDEMARK_SOCKET_FOLDER", folder.path().c_str()};
  std::string own_id = std::to_string(getpid());
  std::filesystem::path own_socket = folder.path() / (own_id + ".socket");
};

TEST_F(Sources, SayWhyATargetCannotBeOpened) {
  EXPECT_TRUE(cannot_open(folder.path() / "absent", "No such file"));
  EXPECT_TRUE(cannot_open(folder.path(), "it is a folder"));
  EXPECT_TRUE(cannot_open(folder.write("empty", ""), "it is empty"));
  EXPECT_TRUE(cannot_open(folder.write("trace.csv", "Thread,Time,Action\n"), "it is not a Tidemark recording"));
  EXPECT_TRUE(cannot_open(folder.write("newer", {"\x89TIDEMARK\r\n\x1a\3\0\0\0", 16}), "it is in format version 3"));
  ASSERT_EQ(mkfifo((folder.path() / "pipe").c_str(), S_IRWXU), 0);
  EXPECT_TRUE(cannot_open(folder.path() / "pipe", "it is neither"));
  EXPECT_TRUE(cannot_open("2147483647", "there is no such process"));
  EXPECT_TRUE(cannot_open(own_id, "that process does not allow attaching. Start it with TIDEMARK_ATTACH=on"));
  FakeProgram{own_socket}.hang_up();
  EXPECT_TRUE(cannot_open(own_id, "nothing listens on the socket"));
}

TEST_F(Sources, AFileCutAnywhereOpensWithItsWholeChunks) {
  RandomHeap program{1, 10, 12};
  const std::string bytes = program.script.bytes();
  History whole_chunks;
  std::size_t appended = 0;
  for (std::size_t size = 1; size <= bytes.size(); ++size) {
    const std::vector<Chunk> chunks = read_chunks(bytes.substr(0, size)).chunks;
    if (chunks.size() > appended) whole_chunks.append(chunks[appended++]);
    const auto source = load(bytes.substr(0, size));
    ASSERT_EQ(source->status().truncated, !whole_chunks.latest()->ended()) << size;
    ASSERT_TRUE(source->status().problems.empty()) << size;
    ASSERT_EQ(state_of(*source->history().latest()), state_of(*whole_chunks.latest())) << size;
  }
  EXPECT_TRUE(whole_chunks.latest()->ended());
}

TEST_F(Sources, DamageAnywhereIsListedAndTheNextCheckpointMakesItGood) {
  RandomHeap program{2, 10, 12};
  const std::size_t before_last = program.script.bytes().size();
  program.script.checkpoint();
  for (std::size_t at = stream_header().size(); at < before_last; ++at) {
    std::string bytes = program.script.bytes();
    bytes[at] = static_cast<char>(~bytes[at]);
    const auto source = load(bytes);
    ASSERT_TRUE(mentions(source->status().problems.at(0), "is damaged")) << at;
    ASSERT_FALSE(source->status().truncated) << at;
    ASSERT_EQ(state_of(*source->history().latest()), state_of(program.script.model())) << at;
  }
}

TEST_F(Sources, AChunkCutOutIsListed) {
  std::vector<Chunk> chunks = RandomHeap{3, 100, 20}.script.chunks();
  chunks.erase(chunks.begin() + 1);
  const Source::Status status = load(stream_of(chunks))->status();
  ASSERT_EQ(status.problems.size(), 1);
  EXPECT_TRUE(mentions(status.problems[0], "events are missing"));
}

TEST_F(Sources, AFileLargerThanTheLimitIsReadAgain) {
  RandomHeap program{4, 2000, 100};
  const auto source = load(program.script.bytes(), 1000);
  const History& history = source->history();
  EXPECT_EQ(history.extent().begin, Time{});
  const auto [time, moment] = program.fullest(history.extent());
  EXPECT_EQ(history.peak(program.heap).time, time);
  EXPECT_TRUE(program.seen_in(*history.at(time)) == moment);
  EXPECT_TRUE(source->status().problems.empty());

  folder.write("run.tidemark", "something else");
  EXPECT_NE(history.at(history.extent().end - Time{1}), nullptr);
  EXPECT_TRUE(mentions(source->status().problems.at(0), "has changed since it was opened"));
}

TEST_F(Sources, FollowAProgramUntilItVanishes) {
  Script script;
  const HeapId heap = script.heap();
  script.allocate(heap, 100);
  script.reading("hits", {}, 1);
  FakeProgram program{own_socket};
  const auto source = program.attach(own_id, script.bytes());
  source->wait_until_ready();
  EXPECT_FALSE(source->is_file());
  EXPECT_EQ(source->status().state, Source::State::live);
  EXPECT_EQ(state_of(*source->history().latest()), state_of(script.model()));

  // What a viewer gets that has been too slow for the chunk with this block.
  script.allocate(heap, 50);
  script.checkpoint();
  program.say(script.chunks().back().bytes);
  program.hang_up();
  while (source->status().state != Source::State::finished) std::this_thread::yield();
  EXPECT_TRUE(source->status().truncated);
  EXPECT_EQ(source->history().peak(heap).requested, 150);
  EXPECT_TRUE(mentions(source->status().problems.at(0), "events are missing for 1.00 µs"));
}

TEST_F(Sources, LeaveASilentProgramWithoutWaiting) {
  FakeProgram program{own_socket};
  EXPECT_EQ(program.attach(own_socket, std::string{stream_header()})->status().state, Source::State::live);
  program.hang_up();
  EXPECT_TRUE(is_refused([&] { program.attach(own_socket, "HTTP/1.1 400"); }, "not a Tidemark recording"));
}

TEST_F(Sources, ListTheProgramsThatListenWithoutAttaching) {
  FakeProgram{folder.path() / "17.socket"}.hang_up();
  folder.write("18.socket", "");
  const FakeProgram unnumbered{folder.path() / "other.socket"};
  FakeProgram program{own_socket};
  const std::vector<Running> running = list_running();
  ASSERT_EQ(running.size(), 1);
  EXPECT_EQ(running[0].socket, own_socket);
  EXPECT_TRUE(mentions(running[0].command, "recording_test"));
  EXPECT_FALSE(program.take_caller());
}

}  // namespace
}  // namespace tidemark::test
