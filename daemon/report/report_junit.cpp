// The report for acceptance pipelines. A failure is a <failure>. Whatever is inconclusive is an <error>, never
// <skipped>, which pipelines let through.
#include <fmt/core.h>

#include "daemon/report/markup.h"
#include "daemon/report/report.h"
#include "daemon/support/text.h"

namespace gpusoak {
namespace {

class Suite {
 public:
  explicit Suite(const std::string& name) : name_(escape(name)) {}

  /// `outcome` is failure, error, skipped, or empty for a pass.
  void add(const std::string& name, const std::string& outcome, const std::string& message) {
    ++counts_[outcome];
    ++tests_;
    cases_ += fmt::format("    <testcase classname=\"{}\" name=\"{}\">{}</testcase>\n", name_, escape(name),
                          outcome.empty() ? "" : fmt::format("<{} message=\"{}\"/>", outcome, escape(message)));
  }

  void add_verdict(const Json& judged) {
    constexpr const char* kOutcomes[] = {"", "error", "failure"};
    add("verdict", kOutcomes[static_cast<int>(verdict_of(judged))], judged.at("reason"));
  }

  /// A warning fails no test, so it goes with the suite's output.
  void add_output(const std::string& line) { output_ += escape(line) + "\n"; }

  std::string xml() {
    return fmt::format(
        "  <testsuite name=\"{}\" tests=\"{}\" failures=\"{}\" errors=\"{}\" skipped=\"{}\">\n{}{}  </testsuite>\n",
        name_, tests_, counts_["failure"], counts_["error"], counts_["skipped"], cases_,
        output_.empty() ? "" : "    <system-out>" + output_ + "</system-out>\n");
  }

 private:
  std::string name_;
  std::string cases_;
  std::string output_;
  int tests_ = 0;
  std::map<std::string, int> counts_;
};

/// A link that a verdict doesn't wait for is skipped while it is untested.
std::string link_suite(const std::string& host, const Json& links) {
  constexpr std::pair<const char*, const char*> kOutcomes[] = {{"skipped", "it wasn't tested"},
                                                               {"", ""},
                                                               {"skipped", "this pair has no peer access"},
                                                               {"error", "peer access failed to start"},
                                                               {"failure", "it corrupted data"}};
  Suite suite(host + " links");
  for (const Json& link : links) {
    const auto& [outcome, message] = kOutcomes[static_cast<int>(link.at("state").get<LinkState>())];
    suite.add(fmt::format("GPU {} to GPU {}", link.at("from").dump(), link.at("to").dump()), outcome, message);
  }
  return links.empty() ? "" : suite.xml();
}

}  // namespace

std::string report_junit(const Json& report) {
  const std::string host = report.at("host").get<std::string>() + mode_tag(report);
  Suite node(host);
  node.add_verdict(report);
  std::string suites = node.xml();
  for (const Json& gpu : report.at("gpus")) {
    Suite suite(fmt::format("{} GPU {} ({})", host, gpu.at("gpu").dump(), gpu.at("uuid").get<std::string>()));
    suite.add_verdict(gpu);
    const std::vector<std::string> untested = texts(gpu.at("untested"));
    for (const Json& check : gpu.at("kernels")) {
      const std::string name = check.at("kernel");
      if (check.at("failures") > 0) {
        suite.add(name, verdict_of(gpu) == Verdict::fail ? "failure" : "error",
                  fmt::format("{} of {} trials failed", check.at("failures").dump(), check.at("trials").dump()));
      } else {
        suite.add(name, std::ranges::count(untested, name) > 0 ? "error" : "", "it didn't cover the GPU");
      }
    }
    for (const std::string& name : texts(gpu.at("not_applicable")))
      suite.add(name, "skipped", "the card lacks this unit");
    for (const std::string& warning : texts(gpu.at("warnings"))) suite.add_output("Warning: " + warning);
    suites += suite.xml();
  }
  suites += link_suite(host, report.at("links"));
  return fmt::format(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"gpusoak\" time=\"{:.1f}\">\n{}</testsuites>\n",
      report.at("seconds").get<double>(), suites);
}

}  // namespace gpusoak
