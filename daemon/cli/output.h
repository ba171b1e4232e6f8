// What commands print and write.
#pragma once

#include "daemon/report/report_json.h"
#include "daemon/supervisor/config.h"

namespace gpusoak {

/// A failed GPU matters more than a file that couldn't be written.
inline ExitCode exit_code(Verdict verdict, bool files_were_written) {
  if (verdict == Verdict::fail) return ExitCode::gpu_failed;
  if (!files_were_written) return ExitCode::internal;
  return verdict == Verdict::pass ? ExitCode::pass : ExitCode::inconclusive;
}

inline Detail detail_for(const Config& config) { return config.html.empty() ? Detail::counts : Detail::pictures; }

/// The document with --json, and otherwise the text.
void print(const Config& config, const Json& document, const std::string& text);
/// Without what only the page draws.
void print(const Config& config, Report report);

/// Throws UsageError now, and not after an hour's burn-in, if --html, --junit or --bundle can't be written.
void check_output_files(const Config& config);
/// Logs a failure and returns false, so that the verdict still gets out.
bool write_output(const std::filesystem::path& path, const std::string& content);

}  // namespace gpusoak
