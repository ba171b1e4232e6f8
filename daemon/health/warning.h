// Signs that a card is set up wrongly, or is wearing out. None of them changes a verdict unless the user asks for that.
#pragma once

#include "daemon/ledger/records.h"

namespace gpusoak {

/// docs/health.md explains each.
BOOST_DEFINE_ENUM_CLASS(WarningCode, pcie_width, pcie_generation, pcie_replays, nvlink_down, nvlink_fewer,
                        nvlink_errors, no_peer_access, power_limit, hardware_slowdown, power_brake, low_clock, too_hot,
                        memory_too_hot, hotter_than_neighbours, corrected_ecc, remapped_rows, uncorrectable_ecc,
                        ecc_off, slow_fp32, slow_memory, slow_pcie, vbios_differs, fabric, xid, inforom)

/// Each with a sentence that says what was seen and what to check.
using HealthWarnings = std::map<WarningCode, std::string>;

}  // namespace gpusoak
