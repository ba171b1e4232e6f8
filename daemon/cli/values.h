// The values that settings take. Each parser throws UsageError, saying what it expects.
#pragma once

#include "daemon/protocol/injection_text.h"
#include "daemon/supervisor/config.h"
#include "daemon/support/parsing.h"

namespace gpusoak {

bool parse_boolean(const std::string& text);
/// In seconds, from 90, 90s, 10min, 1H, 1h30m, 2d, or as Slurm writes it: 10:00, 01:00:00 or 1-12:00:00.
double parse_duration(const std::string& text);
/// 2026-03-01, 2026-03-01T14:30 or 2026-03-01 14:30:05, in local time unless a zone follows; now, today or yesterday;
/// or a duration, alone or after "now-", for that long ago.
UnixTime parse_time(const std::string& text, UnixTime now);
/// 85 or 85C.
double parse_celsius(const std::string& text);
/// 90%, 4GiB or 4GB in either case. As in Slurm, 4G is 4GiB.
MemoryRequest parse_memory(const std::string& text);
/// From 1% to 100%, as a share.
double parse_duty(const std::string& text);
/// From 0% to 99%, as a share.
double parse_tolerance(const std::string& text);
/// pcie_width=16, fp32=50T or peer_copy=335GB/s
Limit parse_limit(LimitKind kind, const std::string& text);
/// graph, profiler, nvtx:NAME or launches:FIRST-LAST
StepChoice parse_step(const std::string& text);
std::string parse_hold_name(const std::string& text);
/// HOST:PORT, where the host is an address, `localhost`, or empty for all interfaces.
Endpoint parse_endpoint(const std::string& text);
/// A list with ranges as Slurm writes them: rack[1-2]-node[01-16,20],login
std::vector<std::string> parse_hosts(const std::string& text);

}  // namespace gpusoak
