// The metrics of a replay, as Prometheus's own programs see them.

#include <thread>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "tidemark/environment.hpp"

#include "support.hpp"
#include "support/process.hpp"

namespace tidemark::test {
namespace {

using namespace std::chrono_literals;

/// If `tool` is not on PATH, skips the test, or fails it where TIDEMARK_REQUIRE_TOOLS is on.
void require(const std::string& tool) {
  if (run({"sh", "-c", "command -v " + tool}).status == 0) return;
  if (from_environment("TIDEMARK_REQUIRE_TOOLS", parse_switch).value_or(false)) FAIL() << tool << " is not on PATH";
  GTEST_SKIP() << tool << " is not on PATH";
}

/// Whether `holds` comes true, given far longer than it needs.
bool eventually(const std::function<bool()>& holds) {
  const auto deadline = std::chrono::steady_clock::now() + 2min;
  while (!holds()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(50ms);
  }
  return true;
}

class Promtool : public testing::Test {
 protected:
  void SetUp() override { require("promtool"); }
};

TEST_F(Promtool, FindsNoFaultInAReplay) {
  const TemporaryFolder folder;
  const auto file = folder.path() / "metrics";
  const Outcome replay = run({prefix() / "bin/tidemark", "replay", folder.write("trace.csv", small_trace), "--device",
                              "host", "--passes", "2", "--metrics-file", file});
  ASSERT_EQ(replay.status, 0) << replay.err;
  const std::string text = read_file(file);
  EXPECT_EQ(sample(text, R"(tidemark_allocations_total{device="host:0",kind="device"})"), 6);
  EXPECT_EQ(sample(text, R"(tidemark_call_duration_seconds_count{call="free"})"), 6);

  const Outcome check = run({"promtool", "check", "metrics"}, text);
  EXPECT_EQ(check.status, 0);
  EXPECT_EQ(check.out + check.err, "");
}

TEST_F(Promtool, FindsNoFaultInAScrapeWithAwkwardNames) {
  for (const std::string_view name : {"a\"b\\", "two\nlines", "\xff", "\xfe", ""}) CallScope{Call{name}}.fail();
  const Profiler profiler{{.metrics = "0"}};
  const std::string text = http_get(port_of(address_of(profiler)), "/metrics").value_or("no reply");
  const Outcome check = run({"promtool", "check", "metrics"}, text);
  EXPECT_EQ(check.status, 0);
  EXPECT_EQ(check.out + check.err, "");
}

/// A Prometheus server on loopback that scrapes one target.
class PrometheusServer {
 public:
  explicit PrometheusServer(std::uint16_t target)
      : process_{{"prometheus", fmt::format("--web.listen-address=127.0.0.1:{}", port_),
                  "--storage.tsdb.path=" + (folder_.path() / "data").string(),
                  "--config.file=" + folder_.write("config.yml", configuration(target)).string()}} {}

  /// The value of an expression that gives one series, as soon as it has one.
  std::optional<double> query(std::string_view expression) const {
    std::string path = "/api/v1/query?query=";
    for (const char letter : expression) path += fmt::format("%{:02x}", letter);
    const nlohmann::json::json_pointer value{"/data/result/0/value/1"};
    nlohmann::json reply;
    const bool answered = eventually([&] {
      reply = nlohmann::json::parse(http_get(port_, path).value_or(""), nullptr, /*allow_exceptions=*/false);
      return reply.contains(value);
    });
    if (!answered) return std::nullopt;
    return std::stod(reply.at(value).get<std::string>());
  }

  std::string log() const { return process_.err_so_far(); }

 private:
  static std::string configuration(std::uint16_t target) {
    return fmt::format(R"(scrape_configs:
  - job_name: tidemark
    scrape_interval: 1s
    static_configs:
      - targets: ["127.0.0.1:{}"]
)",
                       target);
  }

  TemporaryFolder folder_;
  std::uint16_t port_ = Listener{}.port();  // given port 0, the server does not say which it took
  Process process_;
};

class Prometheus : public testing::Test {
 protected:
  void SetUp() override { require("prometheus"); }
};

TEST_F(Prometheus, ScrapesAReplayAsItRuns) {
  const TemporaryFolder folder;
  const Process replay{{prefix() / "bin/tidemark", "replay", folder.write("trace.csv", small_trace), "--device", "host",
                        "--passes", "1000000000", "--metrics", "127.0.0.1:0"}};
  ASSERT_TRUE(eventually([&] { return replay.err_so_far().find("/metrics") != std::string::npos; }))
      << replay.err_so_far();
  const std::string announcement = replay.err_so_far();

  const PrometheusServer server{port_of(announcement.substr(0, announcement.find("/metrics")))};
  ASSERT_TRUE(server.query("sum(tidemark_frees_total) >= 3")) << server.log();

  EXPECT_EQ(server.query(R"(tidemark_memory_peak_requested_bytes{kind="device"})"), 5'001'000);
  EXPECT_EQ(server.query("sum(tidemark_memory_bytes) - sum(tidemark_memory_reserved_bytes)"), 0);
  EXPECT_EQ(server.query("sum(tidemark_device_memory_bytes) - sum(tidemark_device_capacity_bytes)"), 0);
  EXPECT_THAT(server.query(R"(histogram_quantile(0.5, tidemark_call_duration_seconds_bucket{call="allocate"}))"),
              testing::Optional(testing::Gt(0)));
}

}  // namespace
}  // namespace tidemark::test
