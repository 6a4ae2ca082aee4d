#include "bindings/torch/descriptor_server.hpp"

#include <chrono>
#include <filesystem>
#include <latch>
#include <memory>
#include <string>

#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tidemark/posix.hpp"

#include "runtime/allocator/simulated.hpp"

namespace tidemark::pytorch {
namespace {

/// A key is the number of files to send, each of which has one letter.
Ticket ticket_for(std::uint64_t files) {
  static const Ticket server = serve_descriptors([](const DescriptorKey& key, const DescriptorSink& send) {
    if (key[0] == 0) throw InvalidInput{"it has been freed"};
    for (std::uint64_t index = 0; index < key[0]; ++index) {
      const events::Descriptor file{memfd_create("page", MFD_CLOEXEC)};
      const char letter = static_cast<char>('a' + index % 26);
      events::require_success(write(file.get(), &letter, 1));
      send(file.get(), 1);
    }
  });
  return {server.server, server.secret, {files}};
}

std::string fetch_letters(const Ticket& ticket) {
  std::string letters;
  fetch_descriptors(ticket, [&](int descriptor, std::size_t bytes) {
    events::require_success(pread(descriptor, &*letters.insert(letters.end(), '?'), bytes, 0));
  });
  return letters;
}

TEST(DescriptorServer, ATicketBringsItsDescriptorsInOrderAsOftenAsItIsShown) {
  EXPECT_EQ(fetch_letters(ticket_for(3)), "abc");
  EXPECT_EQ(fetch_letters(ticket_for(3)), "abc");
  EXPECT_EQ(fetch_letters(ticket_for(3000)).size(), 3000);
}

TEST(DescriptorServer, EachFailureIsExplainedAndTheServerGoesOn) {
  const auto refusal = [](const Ticket& ticket) {
    return test::message_of<SystemError>([&] { return fetch_letters(ticket); });
  };
  const Ticket good = ticket_for(1);
  EXPECT_EQ(refusal(ticket_for(0)), "it has been freed");
  EXPECT_EQ(refusal({good.server, {}, good.key}), "the sender hung up");
  EXPECT_THAT(refusal({good.server + 1, good.secret, good.key}), testing::StartsWith("the sender has exited"));
  EXPECT_THROW(fetch_descriptors(ticket_for(3000), [](int, std::size_t) { throw InvalidInput{"no room"}; }),
               InvalidInput);
  EXPECT_EQ(fetch_letters(good), "a");
}

TEST(DescriptorServer, ASilentSenderIsAnErrorAndNoHang) {
  const auto may_answer = std::make_shared<std::latch>(1);
  const Ticket ticket = serve_descriptors([=](const DescriptorKey&, const DescriptorSink&) { may_answer->wait(); });
  EXPECT_EQ(test::message_of<SystemError>([&] { fetch_descriptors(ticket, {}, std::chrono::milliseconds{10}); }),
            "the sender does not answer");
  may_answer->count_down();
}

TEST(DescriptorServer, OnlyItsUserMayOpenTheSocket) {
  using std::filesystem::perms;
  EXPECT_EQ(std::filesystem::status(ticket_for(1).socket()).permissions(), perms::owner_read | perms::owner_write);
}

int count_listening_sockets() {
  int count = 0;
  for (int descriptor = 0; descriptor < 1024; ++descriptor) {
    int is_listening = 0;
    socklen_t size = sizeof is_listening;
    if (getsockopt(descriptor, SOL_SOCKET, SO_ACCEPTCONN, &is_listening, &size) == 0) count += is_listening;
  }
  return count;
}

TEST(DescriptorServer, AForkedChildDoesNotKeepTheSocketOpen) {
  const Ticket ticket = ticket_for(1);
  const int in_parent = count_listening_sockets();
  const pid_t child = fork();
  if (child == 0) _exit(count_listening_sockets() < in_parent ? 0 : 1);
  int status = -1;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(status, 0);
  EXPECT_EQ(fetch_letters(ticket), "a");
}

}  // namespace
}  // namespace tidemark::pytorch
