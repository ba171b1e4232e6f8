// A card's tests, jobs and events over time, with its suspect period.
#pragma once

#include "daemon/report/markup.h"

namespace gpusoak {

/// Nothing if the report has none of those.
Html timeline_on(const GpuReport& gpu, Moment now);

}  // namespace gpusoak
