#include <fmt/core.h>

#include "daemon/cli/commands.h"
#include "daemon/cli/output.h"
#include "daemon/cli/workbench.h"
#include "daemon/support/terminal.h"

namespace gpusoak {
namespace {

void add_capsule(Workbench& bench, const CapsuleInfo& capsule, Selftest& selftest) {
  const std::string remedy = "another GPU or a new recording, since ";
  try {
    selftest.scores.merge(bench.run<Selftest>(Experiment{SelftestOrder{{capsule.task.subject}}, capsule.task}).scores);
  } catch (const CapsuleNotRun& error) {
    selftest.lacking[capsule.name()] = remedy + error.why;
  } catch (const WorkerLost& error) {
    selftest.lacking[capsule.name()] = remedy + "it crashed or hung on " + error.what();
  }
}

}  // namespace

ExitCode selftest(const Config& config) {
  const std::vector<SubjectName> subjects = selected_subjects(config);
  std::vector<SubjectName> checks = subjects;
  std::erase_if(checks, [](const SubjectName& name) { return name.kind() != SubjectName::Kind::check; });
  if (config.injected()) throw UsageError("selftest plants its own faults; leave out --inject");
  Workbench bench(config);
  auto selftest = bench.run<Selftest>(Experiment{SelftestOrder{checks, selected_link_checks(config)}});
  for (const SubjectName& name : subjects) {
    if (name.kind() == SubjectName::Kind::qualified_capsule)
      add_capsule(bench, *config.find_capsule(name.kernel()), selftest);
  }

  Json results = Json::array();
  Rows rows{{"Check", "bitflip", "nan", "stuck", "dropped", "Trials"}};
  Score total;
  for (const auto& [kernel, scores] : selftest.scores) {
    TableRow& row = rows.emplace_back(1, kernel);
    uint64_t trials = 0;
    for (size_t kind = 0; kind < scores.size(); ++kind) {
      const Score& score = scores[kind];
      results.push_back({{"kernel", kernel},
                         {"fault", kFaultNames[static_cast<int>(kDataFaults[kind])]},
                         {"planted", score.planted},
                         {"caught", score.caught},
                         {"trials", score.trials}});
      row.emplace_back(
          fmt::format("{}/{}{}", score.caught, score.planted, score.caught < score.planted ? " MISSED" : ""));
      total += score;
      trials += score.trials;
    }
    row.emplace_back(std::to_string(trials));
  }

  Json document = bench.heading();
  document.update({{"planted", total.planted},
                   {"caught", total.caught},
                   {"trials", total.trials},
                   {"results", results},
                   {"not_run", selftest.lacking}});
  std::string text =
      table_text(rows) + fmt::format("\nCaught {} of {} planted faults in {} trials, on GPU {}{}.\n", total.caught,
                                     total.planted, total.trials, bench.gpu().index, bench.heading().tag());
  for (const auto& [check, need] : selftest.lacking) text += wrapped(fmt::format("Not run: {} needs {}", check, need));
  print(config, document, text);
  if (total.caught < total.planted) return ExitCode::internal;
  return total.planted > 0 && selftest.lacking.empty() ? ExitCode::pass : ExitCode::inconclusive;
}

}  // namespace gpusoak
