// How a command reaches the node's verdicts: through the running daemon, or in the stored state.
#pragma once

#include "daemon/ledger/history.h"
#include "daemon/report/report_json.h"
#include "daemon/supervisor/stored_node.h"

namespace gpusoak {

/// Nothing if no daemon runs. Throws UsageError if it refuses.
std::optional<Json> ask(const Config& config, const char* socket, const Json& request);
/// Nothing if no daemon runs.
std::optional<Report> daemons_report(const Config& config, Detail detail);
/// Of all GPUs. Nothing, and a warning, if the file is damaged.
std::optional<Report> stored_report(const Config& config, const std::filesystem::path& file, Detail detail,
                                    Recall recall);
/// The first stored report in which a GPU that the config names is unfit for jobs, with only those GPUs. That is the
/// one thing that holds while nobody watches the cards.
std::optional<Report> stored_drain(const Config& config);
/// No name leaves all. Throws UsageError for an unknown one.
void narrow_to_named(Report& report, const std::vector<std::string>& names);
/// No name means all. Throws UsageError for an unknown one.
std::vector<CardHistory> history_of_gpus(const std::filesystem::path& file, UnixTime since,
                                         std::span<const std::string> names);

struct TimeSpan {
  UnixTime since = 0;
  UnixTime until = 0;
};

/// That of --since and --until. Throws UsageError if they are the wrong way round.
TimeSpan asked_time(const Config& config);
/// What the state holds against the cards in that time.
AskedHistory trouble_in_asked_time(const Config& config);

/// Adds what only the node's own users may read, or what takes the disk: the suspect jobs, the node's serial numbers
/// and, with pictures, the stored part of the timelines.
void add_local_facts(Report& report, const Config& config, Detail detail);

}  // namespace gpusoak
