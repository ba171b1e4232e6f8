// What a sweep has found out about capsules.
#pragma once

#include "daemon/protocol/capsule_messages.h"
#include "daemon/report/experiment_heading.h"

namespace gpusoak {

BOOST_DEFINE_ENUM_CLASS(CapsuleOutcome, same, rounding, reordered, undecided, differs, crashed, not_run)

CapsuleOutcome outcome_of(const CapsuleSweep& sweep);
/// "with memory stress"
std::string disturbance_text(const CapsuleRow& row);

struct CapsuleIdentity {
  std::string kernel = {};
  std::string title = {};
  std::string launch = {};
  std::string file = {};
};

BOOST_DESCRIBE_STRUCT(CapsuleIdentity, (), (kernel, title, launch, file))

/// By the offset of an instruction, "file.cu:12".
using SourceLines = std::map<uint32_t, std::string>;

struct SweptCapsule {
  CapsuleIdentity identity = {};
  CapsuleOutcome outcome = CapsuleOutcome::not_run;
  CapsuleSweep sweep = {};
  SourceLines source_lines = {};  ///< of those whose line is known
  std::optional<std::string> why_unswept = {};
};

struct CapsuleSweeps {
  ExperimentHeading heading = {};
  std::vector<SweptCapsule> capsules = {};
};

std::string capsule_sweep_text(const SweptCapsule& capsule);
Json capsule_sweeps_json(const CapsuleSweeps& sweeps);
std::string capsule_sweeps_summary(const CapsuleSweeps& sweeps);
std::string capsule_sweeps_page(const CapsuleSweeps& sweeps);

}  // namespace gpusoak
