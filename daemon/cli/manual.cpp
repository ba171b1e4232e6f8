// The man page, from the same tables as --help.
#include <fmt/core.h>

#include <boost/algorithm/string/replace.hpp>

#include "daemon/cli/settings.h"
#include "daemon/support/text.h"
#include "kernels/core/build.h"

namespace gpusoak {
namespace {

std::string entry(const std::string& term, const std::string& text) {
  return boost::replace_all_copy(fmt::format(".TP\n.B {}\n\\&{}\n", term, text), "-", "\\-");
}

}  // namespace

std::string manual_page() {
  std::string page = fmt::format(
      ".TH GPUSOAK 1 \"\" \"gpusoak {}\"\n.SH NAME\ngpusoak \\- check that GPUs always compute the right answer\n"
      ".SH SYNOPSIS\n.B gpusoak\nCOMMAND [OPTIONS]\n.SH DESCRIPTION\n"
      "gpusoak loops kernels over varying launch shapes, compares every output bit with a result that the host "
      "computed, "
      "and reports failure rates per kernel and GPU.\n.SH COMMANDS\n",
      version());
  for (const CommandInfo& info : kCommands) {
    if (!info.is_public()) continue;
    const std::string argument = info.has_argument() ? fmt::format(" {}: {}", info.argument, info.argument_help) : "";
    page += entry(fmt::format("{} {}", info.name, info.argument),
                  fmt::format("{}.{}\n.br\nExample: gpusoak {} {}", info.help, argument, info.name, info.example));
  }
  page += ".SH OPTIONS\n" +
          entry("--config FILE", "TOML, with the options below as keys and underscores for hyphens. Flags win.");
  for (const Setting& setting : settings()) {
    std::vector<std::string> takers;
    for (const CommandInfo& info : kCommands) {
      if (setting.commands.contains(info.command)) takers.emplace_back(info.name);
    }
    page +=
        entry(fmt::format("--{} {}", setting.name, setting.placeholder), setting.help + ". For " + join(takers) + ".");
  }
  return page + ".SH EXIT STATUS\n" + entry("0", "Pass, or done.") + entry("1", "A GPU failed.") +
         entry("2", "Inconclusive.") + entry("3", "A sweep of a program or of capsules found a bug.") +
         entry("64", "Bad arguments or config.") +
         entry("70", "gpusoak's own error, or a fault that selftest missed.") + ".SH FILES\n" +
         entry("/etc/gpusoak/gpusoak.toml", "The service's config.") +
         entry("/var/lib/gpusoak", "Verdicts, totals, incidents, holds and sockets.") +
         entry("/var/cache/gpusoak", "Goldens; safe to delete.") +
         entry("/usr/share/gpusoak", "Files for Prometheus, Grafana, Slurm and Kubernetes.") +
         entry("/usr/share/doc/gpusoak", "The full manual.");
}

}  // namespace gpusoak
