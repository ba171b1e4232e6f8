// serve, burn-in and check: the same supervisor, until it is stopped or until its work is done.
#include "daemon/cli/commands.h"
#include "daemon/cli/node_access.h"
#include "daemon/cli/output.h"
#include "daemon/cli/settings.h"
#include "daemon/report/renderings.h"
#include "daemon/supervisor/service.h"
#include "daemon/support/text.h"

namespace gpusoak {
namespace {

/// Redrawn in place on a terminal, and logged now and then elsewhere.
class ProgressDisplay {
 public:
  explicit ProgressDisplay(double duration)
      : duration_(duration), interval_(live_ ? 0.5 : std::clamp(duration / 10, 5.0, 60.0)), due_(interval_) {}

  void show(const Service& service) {
    const double seconds = service.seconds_run();
    if (seconds < due_) return;
    const Report report = make_report(service.status(), Detail::counts);
    due_ += interval_;
    const std::string time = fmt::format("{} of {}", duration_text(seconds), duration_text(duration_));
    const Rows rows = progress_rows(report);
    if (!live_) return log_rows(time, rows);
    constexpr size_t kBar = 30;
    const auto done = static_cast<size_t>(kBar * std::min(1.0, seconds / duration_));
    log::set_footer(fmt::format("[{:{}}] {}{}\n{}", std::string(done, '#'), kBar, time,
                                report.simulated ? " (simulated)" : "", table_text(rows, ink_for(STDERR_FILENO))));
  }

 private:
  /// Each line of a log has to stand alone, so it names its columns.
  static void log_rows(const std::string& time, const Rows& rows) {
    for (const TableRow& row : std::span(rows).subspan(1)) {
      log::info("{}: GPU {} {} {} {} trials, {} failures, {}, {}", time, row[0].text, row[1].text, row[2].text,
                row[3].text, row[4].text, row[5].text, row[6].text);
    }
  }

  bool live_ = isatty(STDERR_FILENO) != 0;
  double duration_;
  double interval_;
  double due_;
};

std::function<Config()> rereading(const Config& config) {
  return [config] { return parse_command_line(config.command_line).value_or(config); };
}

}  // namespace

ExitCode serve(const Config& config) {
  log::never_wait();
  Service service(config, rereading(config));
  service.run([] {});
  if (config.json) print(config, make_report(service.status(), Detail::counts));
  return ExitCode::pass;
}

ExitCode burn_in(const Config& config) {
  check_output_files(config);
  IfAny<AskedHistory> history;
  if (config.since || config.until) history = trouble_in_asked_time(config);
  log::never_wait();
  Service service(config, rereading(config));
  ProgressDisplay progress(config.duration);
  service.run([&] {
    if (config.command == Command::burn_in) progress.show(service);
  });

  Report report = make_report(service.status(), detail_for(config));
  add_local_facts(report, config, detail_for(config));
  report.history = history;
  const bool has_page = config.html.empty() || write_output(config.html, report_page(report, Occasion::saved));
  const bool has_junit = write_output(config.junit, report_junit(report));
  // After the files, since a terminal can block for good.
  print(config, report);
  service.show_result();
  return exit_code(report.verdict, has_page && has_junit);
}

}  // namespace gpusoak
