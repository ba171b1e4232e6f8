// A sweep as JSON, as a table and as a heat map.
#pragma once

#include "daemon/protocol/experiments.h"
#include "daemon/report/experiment_heading.h"

namespace gpusoak {

struct SweepReport {
  ExperimentHeading heading;
  SubjectName subject;
  Sweep sweep;
};

Json sweep_json(const SweepReport& report);
std::string sweep_text(const SweepReport& report);
std::string sweep_page(const SweepReport& report);

}  // namespace gpusoak
