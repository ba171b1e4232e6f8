// What `history` prints.
#pragma once

#include "daemon/ledger/history.h"
#include "daemon/ledger/job_file.h"
#include "daemon/report/report_json.h"

namespace gpusoak {

/// Its list of GPUs.
Json history_json(std::span<const CardHistory> cards);
std::string history_text(std::span<const CardHistory> cards);
std::vector<Trouble> trouble_of(std::span<const CardHistory> cards, UnixTime since);

struct CardJobs {
  const CardHistory& card;
  std::vector<JobRecord> jobs;
};

Json jobs_json(std::span<const CardJobs> cards);
std::string jobs_text(std::span<const CardJobs> cards);

}  // namespace gpusoak
