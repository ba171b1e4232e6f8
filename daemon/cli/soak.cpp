// serve, burn-in and check: the same supervisor, until it is stopped or until its work is done.
#include "daemon/cli/commands.h"
#include "daemon/cli/node_access.h"
#include "daemon/cli/output.h"
#include "daemon/cli/settings.h"
#include "daemon/report/report.h"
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
    const NodeStatus node = service.status();
    due_ += interval_;
    const std::string time = fmt::format("{} of {}", duration_text(seconds), duration_text(duration_));
    const Rows rows = progress_rows(node);
    if (!live_) return log_rows(time, rows);
    constexpr size_t kBar = 30;
    const auto done = static_cast<size_t>(kBar * std::min(1.0, seconds / duration_));
    const std::string table = table_text(rows);
    log::set_footer(fmt::format("[{:{}}] {}{}\n{}", std::string(done, '#'), kBar, time,
                                node.simulated ? " (simulated)" : "",
                                wants_colour(STDERR_FILENO) ? with_coloured_verdicts(table) : table));
  }

 private:
  /// Each line of a log has to stand alone, so it names its columns.
  static void log_rows(const std::string& time, const Rows& rows) {
    for (const std::vector<std::string>& row : std::span(rows).subspan(1)) {
      log::info("{}: GPU {} {} {} {} trials, {} failures, {}, {}", time, row[0], row[1], row[2], row[3], row[4], row[5],
                row[6]);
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
  if (config.json) print(config, make_report(service.status(), false), "");
  return ExitCode::pass;
}

ExitCode burn_in(const Config& config) {
  check_output_files(config);
  const Json history = config.since || config.until ? trouble_in_asked_time(config) : Json();
  log::never_wait();
  Service service(config, rereading(config));
  ProgressDisplay progress(config.duration);
  service.run([&] {
    if (config.command == Command::burn_in) progress.show(service);
  });

  NodeStatus node = service.status();
  node.is_finished = true;
  const auto final_report = [&](bool pictures) {
    Json report = make_report(node, pictures);
    name_suspect_jobs(report, config);
    if (!history.is_null()) report["history"] = history;
    return report;
  };
  const Json report = final_report(false);
  const bool has_page = config.html.empty() || write_output(config.html, report_page(final_report(true), false));
  const bool has_junit = write_output(config.junit, report_junit(report));
  // After the files, since a terminal can block for good.
  print(config, report, report_text(report));
  return exit_code(verdict_of(report), has_page && has_junit);
}

}  // namespace gpusoak
