#include "daemon/report/next_steps.h"

#include <fmt/core.h>

#include <algorithm>

#include "daemon/ledger/suspect_period.h"
#include "daemon/ledger/verdict.h"

namespace gpusoak {
namespace {

std::string flags_of(const TestOptions& options) {
  std::string flags;
  for (const auto& [name, values] : options) {
    if (values.empty()) flags += " --" + name;
    for (const std::string& value : values) flags += fmt::format(" --{} {}", name, shell_word(value));
  }
  return flags;
}

/// With every option that the verdict has rested on, so that the next run can't pass by testing less.
std::string burn_in_command(const NodeStatus& node, TestOptions changes = {}) {
  changes.merge(TestOptions(node.test_options));
  return "gpusoak burn-in" + flags_of(changes) + node.state_flags;
}

NextStep first_step_for(Cause cause) {
  using enum Cause;
  switch (cause) {
    case missing:
      return {
          "Compare the cards that the driver shows with those on the bus. Reseat one that is on neither, and check "
          "its power cables.",
          {"nvidia-smi -L", "lspci -d 10de:", "dmesg | grep NVRM"}};
    case no_driver:
      return {"Install NVIDIA's driver, or find out why it doesn't load. A container has to be given the GPUs.",
              {"nvidia-smi", "dmesg | grep NVRM"}};
    case driver_too_old:
      return {"Install a newer driver. This says which one gpusoak needs:", {"gpusoak --version"}};
    case no_cuda:
      return {"Install the driver's CUDA library. A container needs the driver's capability compute.",
              {"ldconfig -p | grep libcuda"}};
    case cuda_not_ready:
      return {"On a node with NVSwitches, start Fabric Manager. Elsewhere, look in the kernel's log.",
              {"systemctl status nvidia-fabricmanager", "dmesg | grep NVRM"}};
    case no_answer:
      return {"See whether the driver answers. If it doesn't, reboot the node.", {"nvidia-smi"}};
    case no_gpu:
      return {"See whether the bus and the driver show any card, and whether a variable hides them.",
              {"lspci -d 10de:", "nvidia-smi -L", "printenv CUDA_VISIBLE_DEVICES"}};
    default:
      return {"Remove the cause that the warning gives."};
  }
}

class Advisor {
 public:
  Advisor(const GpuStatus& gpu, const NodeStatus& node) : gpu_(gpu), node_(node) {}

  std::vector<NextStep> steps() const {
    std::vector<NextStep> all = steps_for_verdict();
    if (const NextStep resume = release_holds(); !resume.commands.empty()) all.push_back(resume);
    return all;
  }

 private:
  std::vector<NextStep> steps_for_verdict() const {
    using enum Reason;
    switch (gpu_.judgement.reason) {
      case none:
        return {};
      case mismatch:
        return with_replay(
            {drain("Its recent jobs may have wrong results."), jobs(), bundle(), retest("After the repair")});
      case crash:
      case hang:
        return with_replay({drain("Its jobs may crash or hang."), kernel_log(), bundle(), retest("After the repair")});
      case xid:
      case ecc:
      case remap_failed:
      case worn:
        return {drain("The driver reports a hardware fault."), jobs(), kernel_log(), bundle(),
                retest("After the repair")};
      case lost:
        return {drain("The card is off the bus."),
                kernel_log(),
                bundle(),
                {"Power the node off and on. If the card is lost again, reseat it and check its power cables."},
                retest("Once it is back")};
      case link_mismatch:
        return {drain("Jobs on several GPUs may have wrong results."), jobs(), inspect_links(), bundle(),
                retest("After the card or its baseboard is repaired")};
      case below_spec:
        return {
            {"Keep the node out of production. Its results were right, but it misses a limit that you set."},
            {"Check its clocks, power, cooling and links.", {smi("-q")}},
            bundle(),
            burn_in("A burn-in that meets the limit lifts this verdict. To drop the limit instead, clear the GPU.")};
      case untested:
        if (gpu_.is_too_hot_to_test())
          return {{"Check the airflow, the fans and the card's heat sink.", {smi("-q -d TEMPERATURE")}},
                  burn_in("Then test it again.")};
        return {node_.is_finished ? longer_burn_in("Test it for longer, and let the run finish.")
                                  : NextStep{"Wait: testing is still under way."}};
      case busy:
        return busy_steps();
      case unavailable:
        return {{"Remove the cause that is given above. gpusoak has no verdict on this GPU until it can test it.",
                 {smi("-q")}}};
      case hung:
        return {kernel_log(), longer_burn_in("One hang proves nothing, and a second fails the GPU. Test it further.")};
      case missing:
        return {{"See whether the driver finds the card, and why not.", {"nvidia-smi -L", "dmesg | grep NVRM"}},
                {"If it was removed on purpose, tell gpusoak so.", {on_gpu("clear")}}};
      case remap_pending:
      case needs_reset:
        return {recovery(), burn_in("Then test it again.")};
      case state_lost:
        return {{"Look in the log for failures that the state may have lost.",
                 {"journalctl -u gpusoak | grep 'has failed'"}},
                retest("If there are none")};
      case software_suspected:
        return {{"Don't return the card: the evidence points at software. Change the driver or the library, and "
                 "gpusoak tests it again by itself."},
                bundle()};
      case unwatched:
        return {{"See whether the driver answers. If it doesn't, reboot the node.", {smi("-q")}}, kernel_log()};
      case unresolved:
        return unresolved_steps();
    }
    return {};
  }

  std::string command(const std::string& words) const { return "gpusoak " + words + node_.state_flags; }
  std::string on_gpu(const std::string& words) const { return command(words + " --gpus " + gpu_.identity.uuid); }
  std::string smi(const char* words) const { return fmt::format("nvidia-smi {} -i {}", words, gpu_.identity.uuid); }

  static NextStep drain(const std::string& why) { return {"Drain the node. " + why}; }
  static NextStep kernel_log() { return {"Look for Xid errors in the kernel's log.", {"dmesg | grep NVRM"}}; }
  NextStep burn_in(const std::string& why) const { return {why, {burn_in_command(node_)}}; }
  NextStep longer_burn_in(const std::string& why) const {
    constexpr double kUsualSeconds = 3600;
    const double seconds = node_.is_finished ? std::max(kUsualSeconds, 2 * node_.seconds_run) : kUsualSeconds;
    return {why, {burn_in_command(node_, {{"duration", {fmt::format("{:.0f}h", seconds / 3600)}}})}};
  }
  NextStep inspect_links() const {
    if (gpu_.health.telemetry.is_raised(Reading::nvlinks_up))
      return {"Check the links' error counters.", {smi("nvlink --errorcounters")}};
    return {
        "Between cards without NVLink, the IOMMU or ACS can lose copies. If every pair is wrong, turn the IOMMU off "
        "or to passthrough, and turn ACS off.",
        {"dmesg | grep -i -e iommu -e dmar", "lspci -vvv | grep ACSCtl"}};
  }
  /// By nvmlDeviceGpuRecoveryAction_t.
  NextStep recovery() const {
    const double action = gpu_.health.telemetry.get(Reading::recovery_action).value_or(0);
    if (action == 2) return {"Drain the node and reboot it. A reset of the GPU isn't enough."};
    if (action == 3)
      return {
          "End every process that sends data between GPUs, and turn persistence of the unified memory driver off. "
          "Then see what the driver asks for.",
          {smi("-q")}};
    if (action == 4)
      return {"Start no new job on it, and let those that run finish. Then stop gpusoak, and reset the GPU.",
              {smi("--gpu-reset")}};
    if (action > 4) return {"Drain the node, and take the recovery action that the driver names.", {smi("-q")}};
    return {"Drain the node and stop gpusoak. Then reboot, or reset the GPU.", {smi("--gpu-reset")}};
  }
  NextStep jobs() const {
    const std::optional<UnixTime> since = suspect_period(gpu_.standing).value_or(SuspectPeriod()).since;
    std::string start = since ? iso_time(*since) : "3650d";
    const std::string history = on_gpu("history --jobs --since " + start);
    // sacct takes no zone.
    start = since ? start.substr(0, start.size() - 1) : "now-30days";
    return {"Before you clear it, find the jobs that had it while it was suspect, and run them again.",
            {history, fmt::format("TZ=UTC sacct -aX -N $(hostname -s) -S {} -E now", start)}};
  }
  NextStep bundle() const {
    return {"Save the evidence for the vendor.",
            {on_gpu(fmt::format("export --bundle gpu{}.tar.gz", gpu_.identity.index))}};
  }
  NextStep retest(const std::string& when) const {
    return {when + ", clear the verdict and test the GPU again.", {on_gpu("clear"), burn_in_command(node_)}};
  }

  /// Before the last step. A running daemon has to give the GPU up first.
  std::vector<NextStep> with_replay(std::vector<NextStep> steps) const {
    const std::vector<Incident>& incidents = gpu_.standing.incidents;
    const auto first = std::ranges::find_if(incidents, [&](const Incident& incident) {
      return !incident.cleared && (find_kernel(incident.kernel) != nullptr || incident.subject().is_capsule()) &&
             std::string_view(name_of(incident.kind)) == gpu_.judgement.reason_code();
    });
    if (first == incidents.end()) return steps;
    TestOptions options = node_.test_options;
    std::erase_if(options, [](const auto& option) {
      return option.first != "capsules" && option.first != "cublaslt" && option.first != "mps";
    });
    steps.insert(
        steps.end() - 1,
        {"To see the failure again, replay it. A rare fault may not come back, and that doesn't clear the card.",
         {on_gpu("pause"), command("replay " + first->id + flags_of(options)), on_gpu("resume")}});
    return steps;
  }

  std::string expected_gpus() const {
    const auto option = node_.test_options.find("expect-gpus");
    return option == node_.test_options.end() ? "" : flags_of({*option});
  }

  std::vector<NextStep> busy_steps() const {
    if (!gpu_.usage.holds.empty()) return {};
    return {{"Wait for the job to end, or drain the node. To see what uses the GPU:", {smi("-q -d PIDS")}}};
  }

  /// A burn-in ends its loan by itself.
  NextStep release_holds() const {
    NextStep release{"If the job or the person that paused it is done, release the hold."};
    for (const std::string& hold : gpu_.usage.holds) {
      if (hold.starts_with(kLoanPrefix)) continue;
      release.commands.push_back(on_gpu("resume") + (hold == kUsualHold ? "" : " --hold " + shell_word(hold)));
    }
    return release;
  }

  std::vector<NextStep> unresolved_steps() const {
    const auto open = gpu_.standing.latest<Suspected>();
    if (!open || open->fact.partners.empty())
      return {longer_burn_in("Test it further, which may fail it."), retest("If nothing else shows")};
    const std::string cause = "Either card may be at fault, or what connects them.";
    return {corrupt_link(gpu_.standing) ? drain(cause)
                                        : NextStep{"Keep jobs that use several GPUs off this node. " + cause},
            inspect_links(),
            {"Test all links for longer, which may single out one card.",
             {command("burn-in --kernels peer_copy,peer_access --duration 10m" + expected_gpus())}},
            bundle(),
            retest("After the repair")};
  }

  const GpuStatus& gpu_;
  const NodeStatus& node_;
};

}  // namespace

std::vector<NextStep> next_steps(const GpuStatus& gpu, const NodeStatus& node) { return Advisor(gpu, node).steps(); }

std::vector<NextStep> next_steps(const NodeStatus& node) {
  if (!node.problem || node.is_stored) return {};
  std::vector steps{first_step_for(node.problem->cause)};
  if (node.is_finished) steps.push_back({"Then test the node again.", {burn_in_command(node)}});
  return steps;
}

}  // namespace gpusoak
