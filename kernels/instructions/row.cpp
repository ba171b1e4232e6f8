#include "kernels/instructions/row.h"

#include <algorithm>

#include "kernels/core/build.h"

namespace gpusoak {

static_assert(std::ranges::is_sorted(rows::kTable, {}, &Row::check), "the rows have to be in the order of RowCheck");

std::vector<RowId> rows_of(std::string_view check, int architecture) {
  const int code = code_architecture(architecture);
  std::vector<RowId> found;
  for (RowId id = 0; id < kRowCount; ++id) {
    if (row_of(id).least_architecture <= code && check == check_name(row_of(id))) found.push_back(id);
  }
  return found;
}

}  // namespace gpusoak
