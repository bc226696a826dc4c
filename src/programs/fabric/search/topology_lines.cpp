#include "programs/fabric/search/topology_lines.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <map>

#include "core/errors.hpp"
#include "core/host_list.hpp"
#include "core/text.hpp"
#include "system/lines.hpp"

namespace rollcall::search {
namespace {

using TopologyKeys = std::map<std::string, std::string>;

/// A rail-optimised fabric names each node once for each rail.
constexpr std::size_t most_names = 16 * max_listed_hosts;

constexpr std::string_view use_scontrol = "Give a file with the output of `scontrol show topology` instead.";

void require_known_key(const std::string& key, std::string_view as_written) {
    // The last five keys are ignored, except that `aggregatedblock` skips its line. `scontrol show topology` prints
    // them.
    constexpr std::string_view known[] = {"switchname", "blockname", "nodes",      "switches",  "blocksizes",
                                          "linkspeed",  "level",     "blockindex", "blocksize", "aggregatedblock"};
    if (key == "ringname" || key == "torusname") {
        throw UsageError(
            fmt::format("a {} has no switches to test. Leave out --topology.", key == "ringname" ? "ring" : "torus"));
    }
    if (std::ranges::count(known, key) > 0) return;
    throw UsageError(
        fmt::format("'{:.60}' is not a known key. Use SwitchName, Switches, Nodes, LinkSpeed, BlockName or BlockSizes.",
                    as_written));
}

/// Keys are in lower case. As in Slurm, a value may be in double quotes, and `=` may have blanks around it.
TopologyKeys topology_keys_in(std::string_view text) {
    TopologyKeys keys;
    for (text = trim(text); !text.empty(); text = trim(text)) {
        const std::string_view written = text.substr(0, text.find_first_of("= \t"));
        const std::string key = to_lower(written);
        text = trim(text.substr(written.size()));
        if (key == "include") throw UsageError(fmt::format("Include is not supported. {}", use_scontrol));
        if (key == "---" || key == "-" || key.ends_with(':')) {
            throw UsageError(fmt::format("this looks like topology.yaml, which is not supported. {}", use_scontrol));
        }
        if (!text.starts_with('=')) {
            throw UsageError(
                fmt::format("'{:.60}' is not KEY=VALUE. Write a line like 'SwitchName=s1 Nodes=node01,node02', with no "
                            "spaces inside a list.",
                            written));
        }
        require_known_key(key, written);
        text = trim(text.substr(1));
        const bool is_quoted = text.starts_with('"');
        if (is_quoted) text.remove_prefix(1);
        const std::size_t end = text.find_first_of(is_quoted ? "\"" : " \t");
        if (is_quoted && end == std::string_view::npos)
            throw UsageError("a quote is not closed. Add the closing quote.");
        const std::string_view value = text.substr(0, end);
        if (value.find('=') != std::string_view::npos)
            throw UsageError(fmt::format("{}= has no value, or its value contains '='. Write KEY=VALUE.", written));
        if (!keys.emplace(key, value).second) throw UsageError(fmt::format("{}= is given twice. Keep one.", written));
        text.remove_prefix(value.size() + (is_quoted ? 1 : 0));
    }
    return keys;
}

std::vector<std::uint64_t> block_sizes_in(std::string_view list) {
    std::vector<std::uint64_t> sizes;
    for (const std::string& piece : split_text(list, ',')) {
        const std::uint64_t size = to_number<std::uint32_t>(trim(piece)).value_or(0);
        if (size == 0 || (!sizes.empty() && (size % sizes.back() != 0 || !std::has_single_bit(size / sizes.back())))) {
            throw UsageError(fmt::format(
                "BlockSizes={:.60} is not a list such as 8,16,64, with each a power of two times the one before.",
                list));
        }
        if (sizes.empty() || size != sizes.back()) sizes.push_back(size);
    }
    return sizes;
}

class TopologyReader {
public:
    void add(std::string_view text, std::uint64_t line) {
        TopologyKeys keys = topology_keys_in(text);
        if (keys.contains("blocksizes")) {
            if (!read_.block_sizes.empty()) throw UsageError("BlockSizes is set twice. Keep one.");
            read_.block_sizes = block_sizes_in(keys.extract("blocksizes").mapped());
        }
        if (keys.empty() || keys.contains("aggregatedblock")) return;

        const bool is_block = keys.contains("blockname");
        if (is_block == keys.contains("switchname"))
            throw UsageError("the line needs exactly one of SwitchName= and BlockName=.");
        if (read_.switches.empty()) read_.has_blocks = is_block;
        if (is_block != read_.has_blocks || (is_block && keys.contains("switches"))) {
            throw UsageError("the file mixes blocks and switches. Keep the form that your TopologyPlugin uses.");
        }
        const std::string name = keys[is_block ? "blockname" : "switchname"];
        if (name.empty()) throw UsageError("the name is empty. Give the switch or block a name.");
        if (const auto [first, is_new] = line_of_.emplace(name, line); !is_new) {
            throw UsageError(fmt::format("'{:.80}' is defined on line {} too. Rename one.", name, first->second));
        }
        read_.switches.push_back({line, name, names_in(keys["nodes"]), names_in(keys["switches"])});
    }

    TopologyLines take() { return std::move(read_); }

private:
    std::vector<std::string> names_in(const std::string& list) {
        std::vector<std::string> names = expand_host_list(list == "(null)" ? "" : list);
        name_count_ += names.size();
        if (name_count_ > most_names)
            throw UsageError(fmt::format("the file has over {} names. List only the nodes of this job.", most_names));
        return names;
    }

    TopologyLines read_;
    std::map<std::string, std::uint64_t> line_of_;
    std::size_t name_count_ = 0;
};

}  // namespace

void refuse_topology_line(const std::string& name, std::uint64_t line, std::string_view why) {
    throw UsageError(one_line(fmt::format("{}, line {}: {}", name, line, why)));
}

TopologyLines read_topology_lines(std::istream& bytes, const std::string& name) {
    LineReader lines(bytes, name);
    TopologyReader reader;
    std::string whole;
    std::uint64_t first = 0;
    for (bool has_more = true; has_more;) {
        const std::uint64_t before = lines.number();
        const auto line = lines.next();
        has_more = line.has_value();
        if (lines.overlong_lines() > 0) {
            refuse_topology_line(name, before + 1, "the line is too long. Break it with a backslash, or write ranges.");
        }
        if (whole.empty()) first = lines.number();
        if (line) whole += line->substr(0, line->find('#'));
        whole.erase(whole.find_last_not_of(" \t") + 1);
        if (whole.ends_with('\\')) {
            whole.pop_back();
            if (has_more) continue;
        }
        try {
            reader.add(whole, first);
        } catch (const UsageError& error) {
            refuse_topology_line(name, first, error.what());
        }
        whole.clear();
    }
    return reader.take();
}

}  // namespace rollcall::search
