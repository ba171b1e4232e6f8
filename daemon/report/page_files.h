// The files of daemon/report/page, which cmake/Embed.cmake puts into the binary.
#pragma once

#include <string_view>

namespace gpusoak {

/// Throws std::out_of_range if there is no file of this name.
std::string_view page_file(std::string_view name);

}  // namespace gpusoak
