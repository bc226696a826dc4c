#pragma once

#include "judge/corruption.hpp"

namespace rollcall {

/// One fault in one group: the wrong data that it explains, and the faulty rank if that is known.
struct Attribution {
    enum class Kind {
        overrun,                 ///< bytes outside a rank's buffer changed
        changed_input,           ///< a rank's input changed, which explains `wrong_outputs`
        only_this_rank,          ///< every other rank has the right data
        every_receiver,          ///< all receivers of one rank have wrong data from it, and nothing else is wrong
        same_wrong_value,        ///< several ranks have the same wrong value
        different_wrong_values,  ///< other ranks have other wrong values
    };

    Kind kind;
    const Mismatch* example;  ///< the mismatch whose details the finding gives
    std::vector<const Mismatch*> wrong_outputs;
    int faulty_rank = -1;            ///< in the job's numbering; -1 if it is not known
    bool inputs_are_intact = false;  ///< the inputs that the wrong data came from were verified and are right
};

/// `mismatches` has at most one entry for each rank of `group`. The result points into it.
std::vector<Attribution> attribute_mismatches(const std::vector<const Mismatch*>& mismatches, const Group& group,
                                              const MismatchContext& context);

}  // namespace rollcall
