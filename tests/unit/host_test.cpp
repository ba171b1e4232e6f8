// What the monitor and the workers read of the machine itself.
#include <gtest/gtest.h>
#include <linux/mempolicy.h>
#include <sys/syscall.h>

#include <fstream>
#include <thread>

#include "daemon/ledger/xids.h"
#include "daemon/monitor/kernel_log.h"
#include "daemon/worker/process_setup.h"

namespace gpusoak {
namespace {

TEST(KernelLog, GivesEachCardTheLatestOfItsXidsOnce) {
  const ScratchFolder folder;
  std::ofstream file(folder.path() / "kmsg");
  file << "4,10,1000000,-;NVRM: Xid (PCI:0000:9b:00): 119, pid=1, name=x, Timeout\n"
          " SUBSYSTEM=pci\n"
          "4,11,2000000,-;NVRM: loading NVIDIA UNIX Open Kernel Module\n"
          "4,12,3000000,-,caller=T7;NVRM: Xid (PCI:0000:9b:00 GPU-I:05): 94, pid=7194, Contained\n"
          "4,13,4000000,-;NVRM: Xid (PCI:0018:01:00): 149, NETIR\n"
          "12,14,5000000,-;NVRM: Xid (PCI:0000:9b:00): 48, from a program\n"
          "4,15,6000000,-;audit: name=;NVRM: Xid (PCI:0000:9b:00): 48, \n"
          "4,16,7000000,-;NVRM: Xid (PCI:0000:9b:00): 94, again\n"
       << std::flush;
  KernelLog log(folder.path() / "kmsg");
  const std::vector<LoggedXid> own = log.take("00000000:9B:00.0");
  ASSERT_EQ(own.size(), 2);
  EXPECT_EQ(std::tuple(own[0].number, own[0].sequence, own[0].is_of_an_earlier_driver), std::tuple(119, 10, true));
  EXPECT_EQ(std::tuple(own[1].number, own[1].sequence, own[1].is_of_an_earlier_driver), std::tuple(94, 16, false));
  EXPECT_NEAR(own[1].time - own[0].time, 6, 0.5);
  EXPECT_TRUE(log.take("00000000:9B:00.0").empty());
  file << "4,17,8000000,-;NVRM: Xid (PCI:0018:01:00): 79, fallen\n" << std::flush;
  EXPECT_EQ(log.take("00000018:01:00.0").size(), 2);
  EXPECT_TRUE(KernelLog(folder.path() / "absent").take("00000018:01:00.0").empty());
}

TEST(Xids, EachThatNvidiaUsesHasAName) {
  const std::set<uint32_t> never_used{5, 10, 15, 17, 49, 50, 51, 52, 53, 55, 91};
  for (uint32_t number = 1; number <= kLastKnownXid; ++number)
    EXPECT_EQ(find_xid(number).name == std::string(find_xid(5).name), never_used.contains(number)) << number;
  EXPECT_EQ(find_xid(119).text() + find_xid(119).advice(),
            "Xid 119 (GSP firmware timed out); NVIDIA's action is to reset the GPU");
  EXPECT_EQ(find_xid(kLastKnownXid + 1).action, XidAction::warn);
}

TEST(NearMemory, ComesFromTheCardsNodeOrIsSaidNotTo) {
  const ScratchFolder devices;
  const auto prefers = [&](const char* node) {
    std::filesystem::create_directories(devices.path() / "0000:9b:00.0");
    std::ofstream(devices.path() / "0000:9b:00.0/numa_node") << node;
    std::pair<bool, int> answer_and_policy{false, MPOL_DEFAULT};
    // The policy belongs to a thread.
    std::thread([&] {
      answer_and_policy.first = prefer_memory_near("00000000:9B:00.0", devices.path());
      syscall(SYS_get_mempolicy, &answer_and_policy.second, nullptr, 0, nullptr, 0);
    }).join();
    return answer_and_policy;
  };
  EXPECT_EQ(prefers("-1\n"), std::pair(true, int{MPOL_DEFAULT}));
  EXPECT_EQ(prefers("1000\n"), std::pair(false, int{MPOL_DEFAULT}));
  // A container may forbid the call.
  const auto [is_near, policy] = prefers("0\n");
  EXPECT_EQ(policy, is_near ? MPOL_PREFERRED : MPOL_DEFAULT);
}

}  // namespace
}  // namespace gpusoak
