// A report as JSON, and back. Nothing else reads a report's JSON.
#pragma once

#include <filesystem>

#include "daemon/ledger/json.h"
#include "daemon/report/report.h"

namespace gpusoak {

void to_json(Json& out, const Moment& moment);
void from_json(const Json& in, Moment& moment);

template <class Enum>
void to_json(Json& out, const Code<Enum>& code) {
  out = code.name;
}

template <class Enum>
void from_json(const Json& in, Code<Enum>& code) {
  in.get_to(code.name);
}

BOOST_DESCRIBE_STRUCT(Mode, (), (simulated, injected))
BOOST_DESCRIBE_STRUCT(ReportedVerdict, (), (verdict, reason_code, reason))
BOOST_DESCRIBE_STRUCT(NextStep, (), (text, commands))

Json report_json(const Report& report);
/// Of a running daemon.
Report report_from_json(const Json& in);
/// What any release has saved. Throws UsageError, with what is wrong but without the file's name.
Report read_saved_report(const std::filesystem::path& path);

}  // namespace gpusoak
