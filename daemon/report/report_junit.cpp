// The report for acceptance pipelines. A failure is a <failure>. Whatever is inconclusive is an <error>, never
// <skipped>, which pipelines let through.
#include <fmt/core.h>

#include "daemon/report/markup.h"
#include "daemon/report/renderings.h"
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

  void add_verdict(const ReportedVerdict& judged) {
    constexpr const char* kOutcomes[] = {"", "error", "failure"};
    add("verdict", kOutcomes[static_cast<int>(judged.verdict)], judged.reason);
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
std::string link_suite(const std::string& host, std::span<const LinkReport> links) {
  constexpr std::pair<const char*, const char*> kOutcomes[] = {{"skipped", "it wasn't tested"},
                                                               {"", ""},
                                                               {"skipped", "this pair has no peer access"},
                                                               {"error", "peer access failed to start"},
                                                               {"failure", "it corrupted data"}};
  Suite suite(host + " links");
  for (const LinkReport& link : links) {
    const auto& [outcome, message] = kOutcomes[static_cast<int>(link.state)];
    suite.add(fmt::format("GPU {} to GPU {}", link.from, link.to), outcome, message);
  }
  return links.empty() ? "" : suite.xml();
}

}  // namespace

std::string report_junit(const Report& report) {
  const std::string host = report.host + report.tag();
  Suite node(host);
  node.add_verdict(report);
  std::string suites = node.xml();
  for (const GpuReport& gpu : report.gpus) {
    Suite suite(fmt::format("{} GPU {} ({})", host, gpu.gpu, gpu.uuid));
    suite.add_verdict(gpu);
    for (const CheckReport& check : gpu.kernels) {
      if (check.failures > 0) {
        suite.add(check.kernel, gpu.verdict == Verdict::fail ? "failure" : "error",
                  fmt::format("{} of {} trials failed", check.failures, check.trials));
      } else {
        suite.add(check.kernel, std::ranges::count(gpu.untested, check.kernel) > 0 ? "error" : "",
                  "it didn't cover the GPU");
      }
    }
    for (const std::string& name : gpu.not_applicable) suite.add(name, "skipped", "the card lacks this unit");
    for (const std::string& warning : gpu.warnings) suite.add_output("Warning: " + warning);
    suites += suite.xml();
  }
  suites += link_suite(host, report.links);
  return fmt::format(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"gpusoak\" time=\"{:.1f}\">\n{}</testsuites>\n",
      report.seconds, suites);
}

}  // namespace gpusoak
