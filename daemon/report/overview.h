// The parts of a report that the terminal and the page word alike. In each table, the first row is the heading.
#pragma once

#include "daemon/report/renderings.h"
#include "daemon/support/terminal.h"

namespace gpusoak {

/// "node1: 8 x NVIDIA H100, driver 580.95"
std::string node_line(const Report& report);
/// "Serial numbers: system A1, board B2, chassis C3". Nothing if none could be read.
std::optional<std::string> serials_line(const Report& report);
/// When it was made, and from what.
std::string period_line(const Report& report);
/// What a pass rests on, in the terms of a job: how hard the least tried instruction was tried. Nothing without a pass.
std::optional<std::string> exposure_line(const Report& report);
/// What every reader must know first: that this was a rehearsal, or that the node itself has a problem.
std::vector<std::string> notices_of(const Report& report);

/// For each GPU, its verdict, its state and how much it was tested.
Rows verdict_rows(const Report& report, Occasion occasion);
/// A vendor has no use for tables of zeros and dashes.
bool shows_tables(const Report& report, Occasion occasion);
/// For each GPU, its speeds, clock, links, temperature and power. The widest figures just fit a terminal.
Rows speed_rows(const Report& report);
/// A matrix of peer_copy's bandwidths in GB/s, or if that wasn't selected, peer_access's. Empty without a tested pair.
Rows link_rows(const Report& report);
/// What the words in that matrix mean, if it has any.
std::string link_legend(const Report& report);

/// All of them, the worst first.
std::vector<const GpuReport*> worst_first(const Report& report);
/// The GPUs that didn't pass or have a warning, the worst first.
std::vector<const GpuReport*> gpus_needing_attention(const Report& report);
const char* steps_heading(Occasion occasion);
/// Nothing without steps. Each line starts with `indent`.
std::string steps_text(std::span<const NextStep> steps, const char* heading, const std::string& indent);

/// What the run shows, and what it leaves open.
std::vector<std::string> scope_of(const Report& report);

/// A healthy card is "unavailable" between two workers, which would read like the reason of that name.
const char* activity_text(Activity activity);
/// 56 microseconds, 0.2 seconds, 45 seconds, 6 minutes, 3 hours, 12 days. It rounds down, since it is a claim.
std::string training_text(double seconds);
/// The exact 95% interval of its rate: "1 in 40 to 1 in 12".
std::string interval_text(const Tally& tally);
std::string reading_text(const std::optional<double>& value, const char* unit);

}  // namespace gpusoak
