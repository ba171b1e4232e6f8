#include <fmt/core.h>

#include "daemon/cli/commands.h"
#include "daemon/cli/output.h"
#include "daemon/cli/workbench.h"
#include "daemon/support/terminal.h"
#include "daemon/support/text.h"

namespace gpusoak {
namespace {

constexpr const char* kLinkCheckSummaries[] = {"verified copies between GPUs, by the copy engines",
                                               "verified loads, stores and atomics between GPUs, by the SMs"};

Json kernel_json(const Kernel& kernel) {
  Json out = {{"kernel", kernel.name},
              {"summary", kernel.summary},
              {"votes", std::ranges::any_of(kernel.variants, &Variant::votes)}};
  out["fresh"] = std::ranges::any_of(kernel.variants,
                                     [&](const Variant& variant) { return variant.runs_fresh(kernel.forms.front()); });
  out["variants"] = out["forms"] = out["bugs"] = Json::array();
  for (const Variant& variant : kernel.variants) out["variants"].push_back(variant.name);
  for (const Form& form : kernel.forms) {
    if (const auto* reproducer = std::get_if<Reproducer>(&form.role)) {
      out["bugs"].push_back({{"bug", form.name}, {"summary", reproducer->bug}});
    } else {
      out["forms"].push_back(form.name);
    }
  }
  return out;
}

Json capsule_json(const CapsuleInfo& capsule) {
  Json out = {{"kernel", capsule.name()},
              {"title", capsule.title},
              {"program", capsule.program},
              {"launch", capsule.shape},
              {"file", capsule.task.file},
              {"architecture", capsule.card.architecture},
              {"recorded_on", capsule.card.uuid},
              {"qualified_on", capsule.qualified_on},
              {"device_bytes", capsule.device_bytes}};
  if (const auto& step = capsule.step)
    out.update(
        {{"nodes", step->nodes}, {"varying_nodes", step->varying_nodes}, {"compared_share", step->compared_share}});
  return out;
}

ExitCode list_instructions(const Config& config) {
  const std::vector<SubjectName> subjects = selected_subjects(config);
  Json instructions = Json::array();
  Rows table{{"Instruction", "Check", "Pipe", "Job's rate"}};
  for (const Row& row : rows::kTable) {
    if (std::ranges::count(subjects, SubjectName{check_name(row)}) == 0) continue;
    instructions.push_back({{"name", row.name},
                            {"check", check_name(row)},
                            {"pipe", pipe_name(row)},
                            {"job_rate", row.job_rate},
                            {"least_architecture", row.least_architecture},
                            {"per_round", row.share * round_results(row.operands)}});
    table.push_back({row.name, check_name(row), pipe_name(row), row.job_rate > 0 ? count_text(row.job_rate) : "-"});
  }
  print(config, {{"format", 1}, {"instructions", instructions}},
        table_text(table) + "\n" + wrapped("The rate is in results per SM and second, in a training job on an H200."));
  return ExitCode::pass;
}

}  // namespace

ExitCode list(const Config& config) {
  if (config.lists_instructions) return list_instructions(config);
  Config with_bugs = config;
  with_bugs.simulate = 0;
  Json kernels = Json::array();
  Rows kernel_rows{{"Check, or check:known_bug", "What it is"}};
  Json capsules = Json::array();
  Rows capsule_rows{{"Capsule", "Qualified", "Needs"}};
  for (const SubjectName& name : selected_subjects(with_bugs)) {
    if (const CapsuleInfo* const capsule = config.find_capsule(name.kernel())) {
      capsules.push_back(capsule_json(*capsule));
      capsule_rows.push_back({name.kernel(), name.is_check() ? "yes" : "no", bytes_text(capsule->device_bytes)});
      continue;
    }
    const Kernel& kernel = name.code();
    if (kernels.empty() || kernels.back().at("kernel") != name.kernel()) kernels.push_back(kernel_json(kernel));
    const std::string& summary =
        name.is_check() ? kernel.summary : std::get<Reproducer>(name.forms().front()->role).bug;
    kernel_rows.push_back({(name.is_check() ? "" : "  ") + name.text(), summary});
  }
  for (const LinkCheck check : selected_link_checks(config)) {
    const Kernel kernel{
        name_of(check), kLinkCheckSummaries[static_cast<size_t>(check)], {{}}, {{.trials = Trials::only_cached}}};
    kernels.push_back(kernel_json(kernel));
    kernel_rows.push_back({kernel.name, kernel.summary});
  }

  const Inventory inventory = Lookout(config).inventory();
  Json gpus = Json::array();
  Rows gpu_rows{{"GPU", config.simulated() ? "Model [SIMULATED]" : "Model", "UUID"}};
  std::vector<GpuIdentity> known;
  std::string remarks;
  for (const FoundGpu& found : inventory.gpus) {
    const GpuIdentity& id = known.emplace_back(found.identity);
    if (!config.gpus.empty() && !names_gpu(config.gpus, id)) continue;
    std::vector<std::string> lacking;
    for (const Kernel& kernel : all_kernels()) {
      if (!kernel.applies(id.architecture)) lacking.emplace_back(kernel.name);
    }
    for (const CapsuleInfo& capsule : config.capsules) {
      if (capsule.card.obstacle_on(id.architecture)) lacking.push_back(capsule.name());
    }
    const std::string problem = found.obstacle.value_or(Obstacle()).text;
    gpus.push_back({{"gpu", id.index},
                    {"uuid", id.uuid},
                    {"model", id.model},
                    {"serial", id.serial},
                    {"pci", id.pci},
                    {"vbios", id.vbios},
                    {"part_number", id.part_number},
                    {"problem", problem},
                    {"not_applicable", lacking}});
    gpu_rows.push_back({std::to_string(id.index), id.model, id.uuid});
    if (!problem.empty()) remarks += wrapped(fmt::format("GPU {} can't be tested: {}", id.index, problem));
    if (problem.empty() && !lacking.empty())
      remarks += wrapped(fmt::format("These checks don't apply to GPU {}: {}", id.index, join(lacking)));
  }
  if (!known.empty()) check_gpu_names(config.gpus, known);
  const std::string node_problem = inventory.problem.value_or(Obstacle()).text;
  print(config,
        {{"format", 1},
         {"simulated", config.simulated()},
         {"kernels", kernels},
         {"capsules", capsules},
         {"gpus", gpus},
         {"problem", node_problem}},
        table_text(kernel_rows) + "\n" + (capsules.empty() ? "" : table_text(capsule_rows) + "\n") +
            (gpus.empty() ? wrapped(node_problem) : table_text(gpu_rows) + remarks));
  return ExitCode::pass;
}

}  // namespace gpusoak
