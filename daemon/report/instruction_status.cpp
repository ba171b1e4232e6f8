#include "daemon/report/instruction_status.h"

#include <algorithm>

namespace gpusoak {

std::vector<InstructionStatus> instructions_of(const GpuStatus& gpu) {
  std::vector<InstructionStatus> instructions;
  for (const char* check : kRowCheckNames) {
    const auto subject = gpu.work.subjects.find({check});
    if (subject == gpu.work.subjects.end() || !subject->second.selected) continue;
    const Total& total = gpu.standing.total_of({check});
    for (const RowId id : rows_of(check, gpu.identity.architecture)) {
      const Row& row = row_of(id);
      const WrongPlaces wrong = value_or_zero(total.evidence.by_instruction, row.name);
      std::vector<uint32_t> suspects;
      std::ranges::set_intersection(wrong.sms, total.evidence.named_sms, std::back_inserter(suspects));
      instructions.push_back({row, value_or_zero(total.walked, row.name), suspects, wrong.lanes});
    }
  }
  return instructions;
}

}  // namespace gpusoak
