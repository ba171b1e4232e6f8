#include "daemon/report/narrowing.h"

#include <algorithm>

namespace gpusoak {

void narrow(Report& report, const std::function<bool(const GpuReport&)>& stays) {
  std::vector<GpuReport>& gpus = report.gpus;
  std::erase_if(gpus, std::not_fn(stays));
  report.take(*std::ranges::max_element(gpus, {}, &GpuReport::verdict));
  for (const GpuReport& gpu : gpus) {
    if (report.verdict != Verdict::fail && gpu.corrupt_link)
      report.take(Judgement{Reason::link_mismatch, *gpu.corrupt_link});
  }
  report.drain = std::ranges::any_of(gpus, &GpuReport::drain);
  report.problem.reset();
  std::erase_if(report.links, [&](const LinkReport& link) {
    return std::ranges::none_of(gpus, [&](const GpuReport& gpu) { return gpu.gpu == link.from || gpu.gpu == link.to; });
  });
}

}  // namespace gpusoak
