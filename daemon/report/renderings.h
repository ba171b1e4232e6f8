// The forms of a report for people and for pipelines.
#pragma once

#include "daemon/report/report.h"
#include "daemon/support/terminal.h"

namespace gpusoak {

enum class Occasion {
  live,   ///< it is read at once; a page keeps itself up to date, and says when it can't
  saved,  ///< it may be read at any time
  for_vendor
};

std::string report_text(const Report& report, Occasion occasion, Ink ink = Ink::plain);
/// A heading and a row per GPU, for a burn-in that is under way.
Rows progress_rows(const Report& report);
std::string report_page(const Report& report, Occasion occasion);
std::string report_junit(const Report& report);
/// The body of /metrics. It needs the report's pictures.
std::string report_metrics(const Report& report);

}  // namespace gpusoak
