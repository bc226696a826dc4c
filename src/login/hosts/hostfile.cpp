#include "login/hosts/hostfile.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "core/errors.hpp"
#include "core/host_list.hpp"
#include "core/text.hpp"
#include "system/lines.hpp"

namespace rollcall {
namespace {

/// Does not split inside brackets, or at blanks beside `=`.
std::vector<std::string> split_words(std::string_view text, std::string_view separators) {
    std::vector<std::string> words;
    bool is_in_brackets = false;
    bool follows_separator = true;
    for (const char letter : text) {
        if (letter == '[' || letter == ']') is_in_brackets = letter == '[';
        if (!is_in_brackets && separators.find(letter) != std::string_view::npos) {
            follows_separator = true;
            continue;
        }
        if (words.empty() || (follows_separator && letter != '=' && !words.back().ends_with('='))) words.emplace_back();
        words.back() += letter;
        follows_separator = false;
    }
    return words;
}

void apply_setting(const std::string& word, std::vector<HostSpec>& hosts) {
    const auto equals = word.find('=');
    const std::string key = equals == std::string::npos ? "" : to_lower(word.substr(0, equals));
    const std::string value = word.substr(equals + 1);
    for (HostSpec& host : hosts) {
        if (key == "slots" || key == "cpu" || key == "count") {
            host.slots = checked_count(key, value, max_slots);
        } else if (key == "max_slots" || key == "max-slots") {
            const int max = checked_count(key, value, max_slots);
            if (host.slots == 0) host.slots = max;
        } else if (key == "user" || key == "username") {
            host.user = checked_user_name(value);
        } else if (key == "port") {
            host.ssh_port = checked_count(key, value, max_port);
        } else if (key != "ifhn" && key != "binding") {
            throw UsageError(
                fmt::format("'{:.80}' is not one of the settings slots=, max_slots=, user= and port=. Each host needs "
                            "a line of its own.",
                            word));
        }
    }
}

bool is_whole_number(std::string_view word) {
    return !word.empty() && word.find_first_not_of("0123456789") == std::string_view::npos;
}

/// Grid Engine writes `HOST SLOTS QUEUE@HOST BINDING`. Returns how many such columns follow the host.
std::size_t grid_engine_words(const std::vector<std::string>& words) {
    if (words.size() < 2 || !is_whole_number(words[1])) return 0;
    const bool has_queue = words.size() > 2 && (words[2].find('@') != std::string::npos || words[2].ends_with(".q"));
    return has_queue ? std::min<std::size_t>(words.size() - 1, 3) : 1;
}

std::vector<HostSpec> hosts_named(const std::string& word) {
    std::vector<HostSpec> hosts = parse_host_list(word, Caret::keeps_host);
    if (hosts.empty()) checked_host_name(word);
    return hosts;
}

/// The hosts that a list or a file has named so far.
class HostListBuilder {
public:
    explicit HostListBuilder(Caret caret, CpuSlots cpu_slots = CpuSlots::kept) : caret_(caret), cpu_slots_(cpu_slots) {}

    void add_word(std::string_view word) {
        const bool has_caret = word.starts_with('^');
        add(parse_host_specs(word.substr(has_caret ? 1 : 0)), has_caret);
    }

    void add_line(const std::vector<std::string>& words) {
        if (words.size() > 1 && to_lower(words[0]) == "rank" && words[1].find('=') != std::string::npos &&
            is_whole_number(words[1].substr(0, words[1].find('=')))) {
            add_rank(words);
            return;
        }
        const bool has_caret = words[0].starts_with('^');
        if (words[0].find('^', 1) != std::string::npos) throw UsageError("a '^' must begin its line.");
        std::vector<HostSpec> hosts = hosts_named(words[0].substr(has_caret ? 1 : 0));
        const std::size_t columns = grid_engine_words(words);
        if (columns > 0) apply_setting("slots=" + words[1], hosts);
        for (std::size_t i = 1 + columns; i < words.size(); ++i) apply_setting(words[i], hosts);
        if (columns > 1 && cpu_slots_ == CpuSlots::dropped) {
            for (const HostSpec& host : hosts) without_slots_.insert(to_lower(host.name));
        }
        add(hosts, has_caret);
    }

    std::vector<HostSpec> merged() {
        // In the order of the ranks, so that the host of rank 0 is the master.
        for (const auto& [rank, host] : by_rank_) kept_.push_back(host);
        const std::set<std::string> dropped = match_names(kept_, dropped_).matched;
        std::erase_if(kept_, [&](const HostSpec& duplicate) { return dropped.contains(duplicate.name); });
        std::vector<HostSpec> hosts = merge_duplicates(kept_);
        for (HostSpec& host : hosts) {
            if (without_slots_.contains(to_lower(host.name))) host.slots = 0;
        }
        return hosts;
    }

private:
    void require_capacity(std::size_t more) const {
        if (kept_.size() + dropped_.size() + by_rank_.size() + more > max_slots) {
            throw UsageError(fmt::format("the list has more than {} entries. Check its ranges.", max_slots));
        }
    }

    void add(const std::vector<HostSpec>& hosts, bool has_caret) {
        require_capacity(hosts.size());
        std::vector<HostSpec>& list = has_caret && caret_ == Caret::drops_host ? dropped_ : kept_;
        list.insert(list.end(), hosts.begin(), hosts.end());
    }

    /// `rank N=HOST slot=CORES`, in a rankfile. Each rank is one slot of its host, whatever cores it has.
    void add_rank(const std::vector<std::string>& words) {
        const auto [number, host] = split_assignment(words[1]);
        if (host.starts_with('+')) {
            throw UsageError(
                fmt::format("'{:.80}' refers to a position in another host list. Give that list instead.", host));
        }
        const bool has_cores = words.size() == 3 && to_lower(words[2]).starts_with("slot");
        std::vector<HostSpec> hosts = hosts_named(host);
        const auto rank = to_number<int>(number);
        if (!rank || hosts.size() != 1 || (words.size() > 2 && !has_cores)) {
            throw UsageError("this is not 'rank N=HOST slot=CORES'. Each rank needs a line of its own.");
        }
        require_capacity(1);
        hosts[0].slots = 1;
        if (!by_rank_.emplace(*rank, hosts[0]).second) {
            throw UsageError(fmt::format("rank {} is given twice. Keep one.", *rank));
        }
    }

    Caret caret_;
    CpuSlots cpu_slots_;
    std::set<std::string> without_slots_;
    std::vector<HostSpec> kept_;
    std::vector<HostSpec> dropped_;
    std::map<int, HostSpec> by_rank_;
};

}  // namespace

std::vector<HostSpec> parse_host_list(std::string_view list, Caret caret) {
    HostListBuilder entries(caret);
    for (const std::string& word : split_words(list, ", \t\r\n")) entries.add_word(word);
    return entries.merged();
}

std::vector<HostSpec> read_hostfile(std::istream& bytes, const std::string& name, Caret caret, CpuSlots cpu_slots) {
    LineReader lines(bytes, name);
    HostListBuilder entries(caret, cpu_slots);
    while (const auto line = lines.next()) {
        const std::vector<std::string> words = split_words(line->substr(0, line->find('#')), " \t");
        try {
            if (!words.empty()) entries.add_line(words);
        } catch (const UsageError& error) {
            throw UsageError(fmt::format("{}, line {}: {}", name, lines.number(), error.what()));
        }
    }
    if (lines.overlong_lines() > 0) {
        throw UsageError(fmt::format("{} has a line of more than {} bytes. Put each host on a line of its own.", name,
                                     longest_line_bytes));
    }
    try {
        return entries.merged();
    } catch (const UsageError& error) {
        throw UsageError(fmt::format("{}: {}", name, error.what()));
    }
}

std::vector<HostSpec> read_hostfile(const std::string& path, Caret caret, CpuSlots cpu_slots) {
    return read_hostfile(*open_log(path), log_name(path), caret, cpu_slots);
}

std::string format_hostfile(const std::vector<HostSpec>& hosts) {
    std::string text;
    for (const HostSpec& host : hosts) {
        // Open MPI reads a user before an `@` only if it has no `@` or dot of its own.
        const bool is_simple = host.user.find_first_of("@.") == std::string::npos;
        text += host.user.empty() || !is_simple ? host.name : host.user + "@" + host.name;
        if (host.slots > 0) text += fmt::format(" slots={}", host.slots);
        if (host.ssh_port > 0) text += fmt::format(" port={}", host.ssh_port);
        if (!is_simple) text += " username=" + host.user;
        text += '\n';
    }
    return text;
}

}  // namespace rollcall
