#pragma once

#include "core/records.hpp"
#include "programs/burn/options.hpp"
#include "programs/burn/products/shape_choice.hpp"

namespace rollcall::burn {

/// What one rank can run.
struct RankSetUp {
    std::int32_t rank = 0;
    std::uint64_t block_bytes = 0;  ///< 0 if it has too little memory for any work
    std::uint64_t total_bytes = 0;
    std::uint64_t testable_bytes = 0;                ///< all but what the process itself had taken
    std::string library;                             ///< that multiplies the matrices
    std::vector<kernels::ProductType> types;         ///< that it will run
    std::vector<kernels::ProductType> absent_types;  ///< that its hardware does not have
    std::vector<std::string> problems;               ///< of the library; each is a whole message

    static void fields(auto& self, auto&& visit) {
        visit("rank", self.rank);
        visit("block_bytes", self.block_bytes);
        visit("total_bytes", self.total_bytes);
        visit("testable_bytes", self.testable_bytes);
        visit("library", self.library);
        visit("types", self.types);
        visit("absent_types", self.absent_types);
        visit("problems", self.problems);
    }
};

struct SetUpReview {
    std::vector<ShapeChoice> choices;  ///< one for each model and type that will run
    std::vector<Fact> facts;
    std::vector<std::string> notes;
    std::vector<Finding> findings;
};

/// Says what the ranks cannot run, without the notes on what `burn_test`'s flags left out.
SetUpReview review_ranks(const std::vector<RankSetUp>& set_ups, const BurnOptions& options, const RunRecord& record);

/// Says what will not be tested. That is a note if the user left it out or the hardware does not have it, and otherwise
/// INCOMPLETE. It reads the ranks and parts of `record`.
SetUpReview review_set_up(const std::vector<RankSetUp>& set_ups, const BurnOptions& options, const RunRecord& record);

}  // namespace rollcall::burn
