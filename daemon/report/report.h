// The report is one JSON document. The table, the page and JUnit are all drawn from it, so they can't disagree.
#pragma once

#include "daemon/ledger/json.h"
#include "daemon/ledger/suspect_period.h"
#include "daemon/report/status.h"
#include "daemon/support/terminal.h"

namespace gpusoak {

/// `pictures` adds what only the page draws: SM ids, readings over time, and rates by launch shape.
Json make_report(const NodeStatus& node, bool pictures);
/// Just enough of it for headline() and drain_line().
Json verdict_report(const NodeStatus& node);
Json clearing_report(std::span<const GpuIdentity> cleared);

Json time_or_null(UnixTime time);
void add_suspect_period(Json& out, const std::optional<SuspectPeriod>& period);
void add_judgement(Json& out, const Judgement& judgement);
Verdict verdict_of(const Json& report);
/// " [SIMULATED]", " [INJECTED]", both, or nothing.
std::string mode_tag(const Json& report);
/// "PASS", or "FAIL [INJECTED]".
std::string verdict_word(const Json& report);
/// The verdict in at most 80 characters.
std::string headline(const Json& report);
/// "DRAIN: GPU 1: needs_reset", of the GPUs that are unfit for jobs. Empty if none is.
std::string drain_line(const Json& report);

std::string report_text(const Json& report);
/// A heading and a row per GPU, for a burn-in that is under way.
Rows progress_rows(const NodeStatus& node);
/// A live page keeps itself up to date, and says when it can't.
std::string report_page(const Json& report, bool live);
std::string report_junit(const Json& report);

}  // namespace gpusoak
