// The lower part of the page: what was measured on each GPU.
#pragma once

#include "daemon/report/markup.h"

namespace gpusoak {

Html evidence_on(const GpuReport& gpu, Moment now, bool open);

/// A row of a table of launch shapes: checks or reproducers from a report, whose trials are added up.
struct ShapeRow {
  std::string name;
  std::vector<const SubjectReport*> subjects;
};

Html shape_tables(std::span<const ShapeRow> rows, Hue hue);

}  // namespace gpusoak
