// What a sweep has found out about capsules.
#pragma once

#include "daemon/ledger/json.h"
#include "daemon/protocol/capsule_messages.h"

namespace gpusoak {

BOOST_DEFINE_ENUM_CLASS(CapsuleOutcome, same, rounding, differs, crashed, not_run)

CapsuleOutcome outcome_of(const CapsuleSweep& sweep);
/// "with memory stress"
std::string disturbance_text(const CapsuleRow& row);

/// `source_lines` has "file.cu:12" for each offset of an instruction whose line is known.
Json capsule_sweep_json(const CapsuleSweep& sweep, const std::map<uint32_t, std::string>& source_lines);
/// For a capsule that gave no sweep.
Json unswept_json(CapsuleOutcome outcome, const std::string& why);
/// One of those, with its `title`, `launch` and `file` added.
std::string capsule_sweep_text(const Json& capsule);
/// These take the whole document, which has them all as `capsules`.
std::string capsule_sweeps_summary(const Json& document);
std::string capsule_sweeps_page(const Json& document);

}  // namespace gpusoak
