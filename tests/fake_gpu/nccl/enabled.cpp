#include "nccl/enabled.hpp"

#include <algorithm>

#include "common/settings.hpp"
#include "nccl/debug_log.hpp"
#include "nccl/errors.hpp"

namespace fake_gpu {
namespace {

constexpr auto listed_algorithms =
    std::to_array<std::string_view>({"Tree", "Ring", "CollNetDirect", "CollNetChain", "NVLS", "NVLSTree", "PAT"});

/// As strtok gives them.
std::vector<std::string_view> tokens_of(std::string_view text, char separator) {
    auto tokens = split(text, separator);
    std::erase(tokens, "");
    return tokens;
}

void require_good_list(bool holds, const std::string& text) {
    if (!holds) throw NcclFailure(ncclInvalidUsage, text, Cause::environment);
}

/// From a list such as `Ring,Tree` or `^LL128`.
std::vector<Enabled::Listing> read_list(std::string_view list, std::span<const std::string_view> names,
                                        std::string_view whole) {
    using enum Enabled::Listing;
    const bool inverts = list.starts_with('^');
    std::vector listings(names.size(), inverts ? included : excluded);
    for (const auto token : tokens_of(list.substr(inverts ? 1 : 0), ',')) {
        const auto name = std::ranges::find_if(names, [&](std::string_view each) { return same_word(each, token); });
        if (name != names.end()) listings[name - names.begin()] = inverts ? excluded : included;
        require_good_list(name != names.end() || nccl_version() < 22400,
                          fmt::format(R"(Unrecognized element token "{}" when parsing "{}")", token, whole));
    }
    return listings;
}

/// From 2.24, lists for single functions may follow, as in `Ring;allreduce:Tree`.
Enabled::Listings read_listings(const char* variable, std::span<const std::string_view> names, int device) {
    Enabled::Listings listings;
    listings.fill(std::vector(names.size(), Enabled::Listing::by_default));
    const auto whole = setting(variable);
    if (!whole) return listings;
    log_info("ENV", device, fmt::format("{} set by environment to {}", variable, *whole));
    for (const auto entry : nccl_version() >= 22400 ? tokens_of(*whole, ';') : std::vector{*whole}) {
        const auto parts = nccl_version() >= 22400 ? tokens_of(entry, ':') : std::vector{entry};
        if (parts.size() < 2) {
            require_good_list(entry.data() == whole->data() && !parts.empty(),
                              fmt::format(R"(All entries except the first must have a prefix: "{}")", *whole));
            listings.fill(read_list(parts[0], names, *whole));
            continue;
        }
        const auto function =
            std::ranges::find_if(nccl_function_names, [&](const char* name) { return same_word(name, parts[0]); }) -
            nccl_function_names.begin();
        require_good_list(function < tuned_function_count,
                          fmt::format(R"(Unrecognized prefix token "{}" when parsing "{}")", parts[0], *whole));
        listings[function] = read_list(parts[1], names, *whole);
    }
    return listings;
}

bool nvls_can_reduce(const Signature& call) {
    if (size_of(call.type) == 1) return false;
    const bool is_wide_float = call.type == Type::float32 || call.type == Type::float64;
    return call.op == Op::sum || (!is_wide_float && (call.op == Op::max || call.op == Op::min));
}

}  // namespace

Enabled::Enabled(const Links& links, int device) : links_(links) {
    if (links.ranks() == 1) return;  // NCCL does not read the variables then
    protocols_ = read_listings("NCCL_PROTO", protocol_names, device);
    algorithms_ = read_listings("NCCL_ALGO", listed_algorithms, device);
}

bool Enabled::exists(const Signature& call, Algorithm algorithm, Protocol protocol) const {
    const bool is_allreduce = call.kind == Kind::allreduce;
    const bool gathers_or_scatters = call.kind == Kind::allgather || call.kind == Kind::reducescatter;
    const bool is_simple = protocol == Protocol::simple;
    const bool has_nvls = is_simple && links_.least(&Endpoint::nvls) != Nvls::off &&
                          (call.kind == Kind::allgather || nvls_can_reduce(call));
    switch (algorithm) {
        case Algorithm::ring: return true;
        case Algorithm::tree: return is_allreduce;
        case Algorithm::nvls: return has_nvls && links_.nodes() == 1 && (is_allreduce || gathers_or_scatters);
        case Algorithm::nvls_tree: return has_nvls && links_.nodes() > 1 && is_allreduce;
        case Algorithm::pat:
            return is_simple && gathers_or_scatters && nccl_version() >= 22300 && links_.nodes() == links_.ranks() &&
                   call.op != Op::avg && call.op != Op::mulsum;
        default: return false;
    }
}

bool Enabled::by_default(const Signature& call, Algorithm algorithm, Protocol protocol) const {
    return exists(call, algorithm, protocol) && (protocol != Protocol::ll128 || links_.least(&Endpoint::has_ll128));
}

// Any list of protocols that does not exclude LL128 forces it, even `^LL`.
bool Enabled::allows_protocol(const Signature& call, Protocol protocol) const {
    const Listing listing = protocols_[nccl_function(call.kind)][static_cast<int>(protocol)];
    return listing == Listing::by_default ? by_default(call, Algorithm::ring, protocol) : listing == Listing::included;
}

bool Enabled::allows(const Signature& call, Algorithm algorithm, Protocol protocol) const {
    return exists(call, algorithm, protocol) && allows_protocol(call, protocol) &&
           algorithms_[nccl_function(call.kind)][static_cast<int>(algorithm)] != Listing::excluded;
}

}  // namespace fake_gpu
