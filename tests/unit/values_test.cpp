#include "daemon/cli/values.h"

#include <fmt/core.h>
#include <gtest/gtest.h>
#include <rapidcheck.h>

#include "daemon/ledger/json.h"
#include "daemon/report/markup.h"
#include "daemon/report/overview.h"
#include "daemon/support/exit.h"
#include "kernels/device/unified_memory.h"

namespace gpusoak {
namespace {

template <class Property>
void expect_property(Property property) {
  setenv("RC_PARAMS", "seed=1 max_success=500", 0);
  EXPECT_TRUE(rc::check(property));
}

TEST(Values, Durations) {
  EXPECT_EQ(parse_duration("90"), 90);
  EXPECT_EQ(parse_duration("1h30m"), 5400);
  EXPECT_EQ(parse_duration("1.5h"), 5400);
  for (const char* bad : {"", "0", "-5s", "1h30", "5ms", "1s1h", "h", "nan", "1e3", "10 x", "99999d"}) {
    EXPECT_THROW(parse_duration(bad), UsageError) << bad;
  }
  expect_property([](uint8_t days, uint8_t hours, uint8_t minutes, uint16_t seconds) {
    RC_ASSERT(parse_duration(fmt::format("{}d{}h{}m{}s", days, hours, minutes, seconds + 1)) ==
              ((days * 24 + hours) * 60 + minutes) * 60 + seconds + 1);
  });
}

TEST(Values, ExposureIsWrittenWithoutAnExponent) {
  EXPECT_EQ(training_text(0), "0 seconds");
  EXPECT_EQ(training_text(5.69e-5), "56 microseconds");
  EXPECT_EQ(training_text(0.0026), "0.0026 seconds");
  EXPECT_EQ(training_text(419), "6 minutes");
}

TEST(Values, JsonFromOutsideIsLimitedInDepthAndSize) {
  const auto nested = [](size_t levels) { return std::string(levels, '[') + "0" + std::string(levels, ']'); };
  EXPECT_NO_THROW(parse_within_limits(nested(32)));
  EXPECT_THROW(parse_within_limits(nested(33)), Json::other_error);
  const auto list = [](size_t values) { return Json(std::vector<int>(values)).dump(); };
  EXPECT_EQ(parse_within_limits(list(499'999)).size(), 499'999);  // the list is a value too
  EXPECT_THROW(parse_within_limits(list(500'000)), Json::other_error);
}

TEST(Values, Sizes) {
  EXPECT_EQ(parse_memory("90%").share, 0.9);
  EXPECT_EQ(parse_memory("4GiB").bytes, uint64_t{4} << 30);
  EXPECT_EQ(parse_memory("1.5 GB").bytes, 1'500'000'000);
  for (const char* bad : {"4", "101%", "0%", "4X", "GiB", "-1GiB", "9999999999TiB"})
    EXPECT_THROW(parse_memory(bad), UsageError) << bad;
}

TEST(Values, Endpoints) {
  EXPECT_EQ(parse_endpoint("[::1]:80").host, "::1");
  EXPECT_EQ(parse_endpoint("localhost:80").host, "127.0.0.1");
  for (const char* bad : {"80", "127.0.0.1", "127.0.0.1:65536", "::1:80", "a b:80"})
    EXPECT_THROW(parse_endpoint(bad), UsageError) << bad;
}

TEST(Values, AnyTextIsParsedOrRefusedAsBadUsage) {
  expect_property([] {
    const auto pieces = rc::gen::element<std::string>("1", "0", ".", "h", "s", "%", ",", "=", ":", "[", "fault", "rate",
                                                      "GiB", "-", "\xff", "nan");
    std::string text;
    for (const std::string& piece : *rc::gen::resize(8, rc::gen::container<std::vector<std::string>>(pieces)))
      text += piece;
    const auto holds_unless_refused = [](auto claim) {
      try {
        return claim();
      } catch (const UsageError&) {
        return true;
      }
    };
    RC_ASSERT(holds_unless_refused([&] { return parse_duration(text) > 0; }));
    RC_ASSERT(holds_unless_refused([&] { return parse_memory(text).share <= 1; }));
    RC_ASSERT(holds_unless_refused([&] { return !parse_endpoint(text).host.empty(); }));
    RC_ASSERT(holds_unless_refused([&] { return parse_injection(text).fault.rate > 0; }));
  });
}

TEST(Markup, EscapedTextHoldsNoMarkup) {
  expect_property(
      [](const std::string& text) { RC_ASSERT(escape(text + "<'\">").find_first_of("<>'\"\n") == std::string::npos); });
}

TEST(Memory, AGpuThatSharesTheHostsMemoryLeavesItMoreThanHalf) {
  constexpr uint64_t kFree = uint64_t{100} << 30;
  EXPECT_LT(parse_memory("90%").resolve(testable_bytes(kFree, true)), kFree / 2);
  EXPECT_GE(parse_memory("90%").resolve(testable_bytes(kFree, false)), kFree / 10 * 9);
}

TEST(Values, AreTakenAsPeopleTypeThem) {
  for (const char* text : {"1H", "60min", "60 Minutes", "01:00:00", "60:00", "0-01:00:00", "0.5h 1800sec"})
    EXPECT_EQ(parse_duration(text), 3600) << text;
  for (const char* text : {"1:60", "1:00:00:00", "1-00:00", ":30", "1:-5", "1:00-00:00", "1ms", "1h30", "30m1h", "min"})
    EXPECT_THROW(parse_duration(text), UsageError) << text;
  for (const char* text : {"4G", "4gib", "4 GiB", "4Gi", "4096m"})
    EXPECT_EQ(parse_memory(text).bytes, uint64_t{4} << 30) << text;
  for (const char* text : {"85", "85C", "85 c", "85°C"}) EXPECT_EQ(parse_celsius(text), 85) << text;
  for (const char* text : {"185F", "85F", "C", "19"}) EXPECT_THROW(parse_celsius(text), UsageError) << text;
}

}  // namespace
}  // namespace gpusoak
