#include "daemon/worker/process_setup.h"

#include <linux/capability.h>
#include <linux/mempolicy.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <boost/algorithm/string/case_conv.hpp>
#include <fstream>

namespace gpusoak {

void drop_capabilities() {
  // Root's are what lets it use a state folder that belongs to the service.
  if (geteuid() == 0) return;
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> none{};
  syscall(SYS_capset, &header, none.data());
}

void yield_to_supervisor() {
  constexpr int kNicer = 10;
  setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + kNicer);
}

bool prefer_memory_near(const std::string& pci, const std::filesystem::path& devices) {
  // NVML gives the domain eight digits, and Linux at least four.
  constexpr size_t kShortest = sizeof "0000:00:00.0" - 1;
  std::string slot = boost::to_lower_copy(pci);
  while (slot.size() > kShortest && slot.front() == '0') slot.erase(0, 1);
  int node = -1;
  std::ifstream(devices / slot / "numa_node") >> node;
  constexpr int kMostNodes = 1024;
  if (node < 0 || node >= kMostNodes) return true;
  std::array<uint64_t, kMostNodes / 64> nodes{};
  nodes[node / 64] = uint64_t{1} << node % 64;
  const long result = syscall(SYS_set_mempolicy, MPOL_PREFERRED, nodes.data(), kMostNodes + 1);
  return result == 0;
}

}  // namespace gpusoak
