// A worker does one order and exits. What holds a GPU is static in all of them, since unwinding would wait for a GPU
// that may be gone before the error is reported.
#pragma once

#include "daemon/protocol/parent.h"

namespace gpusoak {

/// The body of `gpusoak worker`.
[[noreturn]] void run_worker();

/// Until it is killed, unless it runs one faulting reproducer.
void carry_out(Parent& parent, const Assignment& assignment, const Soak& order);
/// These run other people's code, and none of gpusoak's checks, so a capsule can't spoil those.
void carry_out(Parent& parent, const Assignment& assignment, const CapsuleSoak& order);
void carry_out(Parent& parent, const Assignment& assignment, const CapsuleDraftOrder& order);
/// Pass after pass. It ends by an exception or by Stop.
[[noreturn]] void carry_out(Parent& parent, const Assignment& assignment, const LinkOrder& order);

}  // namespace gpusoak
