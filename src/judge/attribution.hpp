#pragma once

#include "judge/corruption.hpp"

namespace rollcall {

/// One account of wrong data, in one group.
struct Attribution {
    enum class Kind {
        overrun,
        changed_input,   ///< `wrong_outputs` have wrong data because of it
        only_this_rank,  ///< every other rank's data is right
        every_receiver,  ///< all that one rank sent to hold wrong data from it, and nothing else is wrong
        same_wrong_value,
        different_wrong_values,  ///< other ranks hold other wrong data
    };

    Kind kind;
    const Mismatch* subject;
    std::vector<const Mismatch*> wrong_outputs;
    int culprit = -1;                ///< in the job's numbering; -1 when that cannot be told
    bool inputs_are_intact = false;  ///< those that the wrong data came from were verified, and right
};

/// `mismatches` are those of `group`'s ranks, one at most for each, and must outlive the result.
std::vector<Attribution> attribute_mismatches(const std::vector<const Mismatch*>& mismatches, const Group& group,
                                              const MismatchContext& context);

}  // namespace rollcall
