#pragma once

#include "daemon/worker/tester.h"

namespace gpusoak {

/// Plants each kind of data fault in each check, and sees whether the whole path to a confirmed mismatch catches it.
Selftest selftest_checks(Tester& tester, const SelftestOrder& order, const Assignment& assignment);

}  // namespace gpusoak
