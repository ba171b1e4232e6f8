#pragma once

#include <functional>

#include "daemon/ledger/disk.h"
#include "daemon/supervisor/node.h"

namespace gpusoak {

/// Which cards get the verdict that they last had. The others are inconclusive, since nobody watches them.
enum class Recall { unfit_cards, all_cards };

/// The stored verdicts, as a report's status. Nothing in it passes, since nobody is watching the cards.
void view_stored_node(const Config& config, const std::filesystem::path& file, Recall recall,
                      const std::function<void(const NodeStatus&)>& view);

/// Changes the state in a file while no daemon has it. Throws a Refusal if one has, or if it can't be saved.
void change_stored_node(const Config& config, const std::filesystem::path& file,
                        const std::function<void(Node&)>& change);
/// The same, for a caller that knows that no daemon has it.
void change_node_on(std::shared_ptr<Disk> disk, const Config& config, const Origin& origin,
                    const std::function<void(Node&)>& change);

}  // namespace gpusoak
