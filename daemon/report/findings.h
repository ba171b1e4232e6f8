// What is wrong with one card, in sentences that are made from the report's facts.
#pragma once

#include "daemon/report/report.h"

namespace gpusoak {

/// "FAIL, mismatch"
std::string outcome_of(const GpuReport& gpu);
/// Which card it is, as a vendor asks for it.
std::string identity_line(const GpuReport& gpu);
/// Why it didn't pass, in one sentence: "fp32 was wrong in 12 of 600 trials, or 1 in 50, on SM 17".
std::string main_finding(const GpuReport& gpu);
/// That, and then where, how and since when.
std::vector<std::string> findings_on(const GpuReport& gpu);
/// "lane 5, with the operands 0x3f800000". Nothing unless reruns have narrowed it to a lane.
std::optional<std::string> lane_text(const Incident& incident);

}  // namespace gpusoak
