#include "support.hpp"
#include "support/process.hpp"

namespace tidemark::test {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

fs::path command() { return prefix() / "bin/tidemark"; }

TEST(Command, PrintsItsVersionAndHelp) {
  EXPECT_EQ(run({command(), "--version"}).out, std::string{"tidemark "} + version() + "\n");
  const Outcome help = run({command(), "--help"});
  EXPECT_EQ(help.status, 0);
  for (const char* name : {"view", "top", "report", "diff", "check", "export", "replay", "demo"}) {
    EXPECT_THAT(help.out, HasSubstr(std::string{"\n  "} + name + " "));
  }
}

TEST(Command, EachSubcommandOfItsOwnExplainsItselfAndRefusesAnUnknownFlag) {
  for (const std::string name : {"top", "report", "diff", "check", "export"}) {
    const Outcome help = run({command(), name, "--help"});
    EXPECT_EQ(help.status, 0);
    EXPECT_THAT(help.out, HasSubstr("tidemark " + name));
    EXPECT_EQ(run({command(), name, "--jsno"}).status, 2) << name;
  }
}

TEST(Command, AMissingOrUnknownSubcommandIsBadInput) {
  const Outcome missing = run({command()});
  EXPECT_EQ(missing.status, 2);
  EXPECT_THAT(missing.err, HasSubstr("name a subcommand"));

  const Outcome unknown = run({command(), "reply"});
  EXPECT_EQ(unknown.status, 2);
  EXPECT_THAT(unknown.err, HasSubstr(R"("reply" is not a subcommand)"));
  EXPECT_THAT(unknown.err, HasSubstr("replay"));
}

TEST(Command, BecomesTheProgramBesideItsRealSelf) {
  const TemporaryFolder folder;
  fs::create_directory(folder.path() / "bin");
  fs::copy_file(command(), folder.path() / "bin/tidemark");
  fs::create_directory_symlink(prefix() / "lib", folder.path() / "lib");
  const fs::path link = folder.path() / "link";
  fs::create_symlink("bin/tidemark", link);

  for (const std::string name : {"replay", "demo", "view"}) {
    const Outcome alone = run({link, name});
    EXPECT_EQ(alone.status, 1);
    EXPECT_THAT(alone.err, HasSubstr("bin/tidemark-" + name + "\": No such file"));
  }

  fs::permissions(folder.write("bin/tidemark-replay", "#!/bin/sh\nprintf '%s|' \"$@\"\nexit 3\n"),
                  fs::perms::owner_all);
  const Outcome outcome = run({link, "replay", "two words", "--help"});
  EXPECT_EQ(outcome.status, 3);
  EXPECT_EQ(outcome.out, "two words|--help|");
}

}  // namespace
}  // namespace tidemark::test
