#include "daemon/cli/output.h"

#include <cstring>
#include <fstream>

#include "daemon/report/renderings.h"
#include "daemon/support/exit.h"
#include "daemon/support/files.h"
#include "daemon/support/log.h"
#include "daemon/support/terminal.h"

namespace gpusoak {

void print(const Config& config, const Json& document, const std::string& text) {
  const std::string content = config.json ? json_text(document, 2) + "\n" : text;
  log::flush();
  if (std::fputs(content.c_str(), stdout) < 0 || std::fflush(stdout) != 0)
    log::error("can't write the output: {}", std::strerror(errno));
}

void print(const Config& config, Report report) {
  report.drop_pictures();
  print(config, report_json(report), report_text(report, Occasion::live, ink_for(STDOUT_FILENO)));
}

void check_output_files(const Config& config) {
  for (const std::filesystem::path& path : {config.html, config.junit, config.bundle}) {
    if (path.empty()) continue;
    if (!std::ofstream(path)) throw UsageError(fmt::format("can't write {}: {}", path.string(), std::strerror(errno)));
    // However this run ends, no earlier run's report and no empty file may be left. A link or a device stays.
    std::error_code stays_empty;
    if (std::filesystem::is_regular_file(std::filesystem::symlink_status(path)))
      std::filesystem::remove(path, stays_empty);
  }
}

bool write_output(const std::filesystem::path& path, const std::string& content) {
  try {
    if (path.empty()) return true;
    if (std::filesystem::exists(std::filesystem::symlink_status(path))) {
      write_file(path, content);
    } else {
      replace_file(path, content);
    }
    return true;
  } catch (const std::system_error& error) {
    log::error("{}", error.what());
    return false;
  }
}

}  // namespace gpusoak
