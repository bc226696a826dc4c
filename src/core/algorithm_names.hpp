#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "core/records.hpp"

// The names of NCCL's algorithms and protocols, and summaries of its choices.

namespace rollcall {

/// NCCL_ALGO's spelling, as `NVLSTree` for `NVLS_TREE` or `nvls_tree`. Any other name is kept, except that the words
/// for no value (`Unknown`, `N/A`, `-`) become empty.
std::string algorithm_name(std::string_view text);
/// The same for NCCL_PROTO's `LL`, `LL128` and `Simple`.
std::string protocol_name(std::string_view text);

/// A choice from names in any spelling. A negative number of channels is unknown.
AlgorithmChoice make_choice(std::string_view algo, std::string_view proto, std::int32_t channels);

/// `Tree/LL`, without the channels. It is empty if the choice is unknown, and never has control characters.
std::string name_choice(const AlgorithmChoice& choice);
/// `Tree/LL on 4 channels`, or as much of that as is known.
std::string describe(const AlgorithmChoice& choice);

/// Whether a part that is known on both sides differs.
bool choices_differ(const AlgorithmChoice& a, const AlgorithmChoice& b);
/// The parts on which both agree, for a row that summarises others. It is unknown if the algorithms differ.
AlgorithmChoice common_choice(const AlgorithmChoice& a, const AlgorithmChoice& b);

/// Neighbouring measured sizes with the same algorithm and protocol.
struct ChoiceRange {
    std::uint64_t min_bytes = 0;
    std::uint64_t max_bytes = 0;
    std::vector<std::string> names;  ///< sorted; several if the rows of one size differ, as by data type
    std::int32_t min_channels = 0;   ///< both are 0 if no row tells
    std::int32_t max_channels = 0;

    bool operator==(const ChoiceRange&) const = default;
};

/// In order of size. A size whose choice is unknown is in no range.
std::vector<ChoiceRange> choices_by_size(const std::vector<Row>& rows);

/// `8 B to 64 KiB`, or `8 B` for a single size.
std::string describe_sizes(std::uint64_t min_bytes, std::uint64_t max_bytes);
/// `Tree/LL on 1 to 4 channels`, or `Ring/LL or Tree/LL on 2 channels`.
std::string describe_choices(const ChoiceRange& range);
/// `8 B to 64 KiB: Tree/LL on 1 to 4 channels`.
std::string describe(const ChoiceRange& range);

}  // namespace rollcall
