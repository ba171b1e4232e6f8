#include "daemon/ledger/xids.h"

#include <fmt/core.h>

#include <algorithm>

namespace gpusoak {
namespace {

using enum XidAction;

constexpr const char* kRestartProgram = "restart the program";
constexpr const char* kGoOn = "go on, and look into it if it comes again";
constexpr const char* kReset = "reset the GPU";
constexpr const char* kCallVendor = "contact the vendor";
constexpr const char* kDecodeLink = "reset the GPU if the kernel's log calls it fatal";
constexpr const char* kNoAction = "";
/// The catalogue marks it as unused. Its name is that of earlier drivers.
constexpr const char* kRetired = "";

struct XidRange {
  uint32_t first;
  uint32_t last;
  XidAction action;
  const char* name;
  const char* nvidia_says;
};

/// The numbers between these have never had a meaning.
constexpr XidRange kXids[] = {
    {1, 4, warn, "invalid command stream", kRetired},
    {6, 6, warn, "invalid command stream", kRetired},
    {7, 7, warn, "invalid address of a command stream", kRetired},
    {8, 8, application, "a channel stopped processing", kRestartProgram},
    {9, 9, warn, "the driver programmed the GPU wrongly", kRetired},
    {11, 11, application, "invalid command stream", kRestartProgram},
    {12, 12, warn, "the driver mishandled an exception", kRetired},
    {13, 13, application, "graphics engine exception", kRestartProgram},
    {14, 14, warn, "an error that was raised as a test", kRetired},
    {16, 16, warn, "the display engine hung", kRetired},
    {18, 18, warn, "bus mastering is off", kRetired},
    {19, 19, warn, "display engine error", kRetired},
    {20, 22, warn, "invalid command stream of a video engine", kRetired},
    {23, 23, warn, "error logging was turned on", kRetired},
    {24, 24, warn, "a semaphore timed out", kRetired},
    {25, 25, application, "illegal command stream", kRestartProgram},
    {26, 26, warn, "memory timed out", kRetired},
    {27, 29, warn, "video engine error", kRetired},
    {30, 30, warn, "bad access to a semaphore", kRetired},
    {31, 31, application, "memory page fault", kRestartProgram},
    {32, 32, application, "corrupted command stream", kRestartProgram},
    {33, 33, warn, "internal microcontroller error", kRetired},
    {34, 36, warn, "video engine error", kRetired},
    {37, 38, warn, "driver firmware error", kGoOn},
    {39, 41, warn, "copy engine error", kRestartProgram},
    {42, 42, warn, "video engine error", kRetired},
    {43, 43, application, "a program's fault stopped its channel", kGoOn},
    {44, 44, warn, "graphics engine fault in a context switch", kGoOn},
    {45, 45, application, "clean-up after a program ended or failed",
     "follow the Xid that came with it, or else restart Fabric Manager"},
    {46, 46, needs_reset, "GPU stopped processing", kReset},
    {47, 47, warn, "video encoder error", kRetired},
    {48, 48, fail, "double-bit ECC error", "drain and reset the GPU"},
    {54, 54, warn, "auxiliary power is not connected", "check the card's seat and its power cables"},
    {56, 56, warn, "display engine error", kRetired},
    {57, 57, warn, "the memory interface was programmed wrongly", kRetired},
    {58, 58, warn, "unstable memory interface", kRetired},
    {59, 59, warn, "internal microcontroller error", kRetired},
    {60, 60, application, "video processor exception", kRestartProgram},
    {61, 61, warn, "an internal microcontroller hit a breakpoint", kRetired},
    {62, 62, needs_reset, "internal microcontroller halted", kReset},
    {63, 63, warn, "a memory row or page is marked for remapping", kGoOn},
    {64, 64, fail, "memory remapping failed", kReset},
    {65, 65, warn, "video encoder error", kRetired},
    {66, 67, warn, "illegal access by the driver", kGoOn},
    {68, 68, application, "video decoder error", kRestartProgram},
    {69, 69, application, "graphics engine class error", kRestartProgram},
    {70, 72, warn, "copy engine error", kRestartProgram},
    {73, 73, warn, "video encoder error", kRetired},
    {74, 74, link, "NVLink error",
     "look up the bits of the message in its catalogue, and reset the GPU if they say so"},
    {75, 77, warn, "copy engine error", kRestartProgram},
    {78, 78, warn, "a virtual GPU couldn't start", "update the driver and the firmware"},
    {79, 79, lost, "GPU has fallen off the bus", "restart the node"},
    {80, 80, application, "corrupted data was sent to the GPU", kRestartProgram},
    {81, 81, warn, "VGA error", kRetired},
    {82, 82, application, "JPEG decoder error", kRestartProgram},
    {83, 84, application, "video decoder error", kRestartProgram},
    {85, 85, warn, "copy engine error", kRestartProgram},
    {86, 86, application, "optical flow engine error", kRestartProgram},
    {87, 87, warn, "telemetry report", kRetired},
    {88, 89, application, "video decoder error", kRestartProgram},
    {90, 90, warn, "L2 cache error", kRetired},
    {92, 92, warn, "high rate of single-bit ECC errors", kGoOn},
    {93, 93, warn, "InfoROM wear limit exceeded", kGoOn},
    {94, 94, warn, "contained memory error", kRestartProgram},
    {95, 95, fail, "uncontained memory error", kReset},
    {96, 98, application, "video decoder error", kRestartProgram},
    {99, 105, application, "JPEG decoder error", kRestartProgram},
    {106, 107, harmless, "test message of the management bus", kGoOn},
    {108, 108, warn, "NVLink remote translation error", kNoAction},
    {109, 109, needs_reset, "context switch timed out", kReset},
    {110, 110, needs_reset, "security fault", kReset},
    {111, 118, warn, "display engine error", kRetired},
    {119, 119, needs_reset, "GSP firmware timed out", kReset},
    {120, 120, needs_reset, "GSP firmware error", kReset},
    {121, 121, warn, "corrected error on the chip-to-chip link", kGoOn},
    {122, 124, warn, "the flash memory couldn't be read, written or erased", kRetired},
    {125, 125, warn, "InfoROM file system error", kRetired},
    {126, 135, warn, "copy engine error", kRestartProgram},
    {136, 136, needs_reset, "link training failed", kReset},
    {137, 137, application, "NVLink privilege error", kGoOn},
    {138, 138, warn, "deep learning accelerator error", kNoAction},
    {139, 139, application, "optical flow engine error", kRestartProgram},
    {140, 140, fail, "unrecovered ECC error", kReset},
    {141, 141, warn, "error in CUDA's fast path", kGoOn},
    {142, 142, warn, "video encoder error", kCallVendor},
    {143, 143, needs_reset, "GPU initialisation error", kReset},
    {144, 144, warn, "NVLink 5 error in SAW", kDecodeLink},
    {145, 145, warn, "NVLink 5 error in RLW", kDecodeLink},
    {146, 146, warn, "NVLink 5 error in TLW", kDecodeLink},
    {147, 147, warn, "NVLink 5 error in TREX", kDecodeLink},
    {148, 148, warn, "NVLink 5 error in NVLPW", kDecodeLink},
    {149, 149, warn, "NVLink 5 error in NETIR", kDecodeLink},
    {150, 150, warn, "NVLink 5 error in MSE", kDecodeLink},
    {151, 151, needs_reset, "key rotation failed", "restart the virtual machine"},
    {152, 152, warn, "memory fault of the deep learning accelerator", kGoOn},
    {153, 153, warn, "the deep learning accelerator timed out", kGoOn},
    {154, 154, needs_reset, "recovery action changed", "take the recovery action that nvidia-smi -q shows"},
    {155, 155, needs_reset, "NVLink error raised by software", kReset},
    {156, 156, needs_reset, "a resource was retired", kReset},
    {157, 157, warn, "a resource couldn't be retired", kGoOn},
    {158, 158, needs_reset, "fatal timeout", kReset},
    {159, 159, warn, "error on the coherent link to the CPU",
     "look for an error of the unified memory driver in the kernel's log"},
    {160, 160, warn, "a memory channel is marked for retirement", kGoOn},
    {161, 161, warn, "a memory channel couldn't be retired", kGoOn},
    {162, 162, harmless, "power smoothing is on again", kNoAction},
    {163, 163, warn, "power smoothing has been turned off", kNoAction},
    {164, 164, warn, "the power smoothing circuit is nearly worn out", kNoAction},
    {165, 165, warn, "the power smoothing circuit is worn out", kNoAction},
    {166, 166, warn, "confidential traffic on an NVLink that isn't set up for it", kNoAction},
    {167, 167, needs_reset, "fatal PCIe timeout", kNoAction},
    {168, 168, warn, "the memory's capacity is reduced", kNoAction},
    {169, 169, needs_reset, "the security microcontroller halted", kNoAction},
    {170, 170, warn, "NVLink error in confidential mode", kNoAction},
    {171, 171, warn, "the uncorrectable error of Xid 48 was in DRAM", kNoAction},
    {172, 172, warn, "the uncorrectable error of Xid 48 was in SRAM", kNoAction},
    {173, 173, needs_reset, "fatal failure of the chip-to-chip link", kNoAction},
    {174, 174, harmless, "a process was ended quietly", kNoAction},
    {175, 175, needs_reset, "the memory subsystem stopped answering", kNoAction},
    {176, 176, warn, "many corrected PCIe errors", kNoAction},
};

}  // namespace

std::string Xid::text() const { return fmt::format("Xid {} ({})", number, name); }

std::string Xid::advice() const {
  return *nvidia_says == 0 ? "" : fmt::format("; NVIDIA's action is to {}", nvidia_says);
}

Xid find_xid(uint32_t number) {
  const auto* const found = std::ranges::lower_bound(kXids, number, {}, &XidRange::last);
  if (found == std::end(kXids)) return {number, warn, "newer than this gpusoak; see NVIDIA's Xid catalogue", kNoAction};
  if (found->first > number) return {number, warn, "a number that NVIDIA doesn't use", kNoAction};
  return {number, found->action, found->name, found->nvidia_says};
}

}  // namespace gpusoak
