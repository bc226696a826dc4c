#include "core/secrets.hpp"

#include <algorithm>
#include <cctype>
#include <optional>
#include <utility>

#include "core/records.hpp"
#include "core/text.hpp"

namespace rollcall {
namespace {

constexpr std::string_view redaction = "REDACTED";
constexpr std::string_view blanks = " \t";
constexpr std::string_view value_enders = " \t\r\n'\"";

using WordList = std::initializer_list<std::string_view>;

bool is_among(std::string_view word, WordList list) { return std::ranges::count(list, word) > 0; }

bool ends_with_any(std::string_view word, WordList endings) {
    return std::ranges::any_of(endings, [&](std::string_view ending) { return word.ends_with(ending); });
}

bool holds_any(std::string_view word, WordList parts) {
    return std::ranges::any_of(parts, [&](std::string_view part) { return word.find(part) != std::string_view::npos; });
}

bool is_in_name(unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == '-' || c == '.'; }

/// `aws`, `access`, `key` and `id`, from `AWSAccessKeyId` or `aws_access_key_id`.
std::vector<std::string> words_in_name(std::string_view name) {
    std::vector<std::string> words{""};
    unsigned char before = 0;
    for (const unsigned char c : name) {
        const bool starts_word = std::isalpha(c) == 0 || (std::isupper(c) != 0 && std::islower(before) != 0);
        if (starts_word && !words.back().empty()) words.emplace_back();
        if (std::isalpha(c) != 0) words.back() += static_cast<char>(std::tolower(c));
        before = c;
    }
    if (words.back().empty()) words.pop_back();
    return words;
}

bool is_secret_word(std::string_view word) {
    // InfiniBand's partition and queue keys are settings.
    if (is_among(word, {"pkey", "pkeys", "qkey", "rkey", "lkey", "monkey", "turnkey"})) return false;
    return is_among(word, {"sig", "cred", "creds", "authorization", "bearer", "sshpass", "jwt"}) ||
           ends_with_any(word, {"key", "keys", "token", "auth", "cookie", "signature"}) ||
           holds_any(word, {"secret", "passw", "passphrase", "credential"});
}

bool is_secret_name(std::string_view name) {
    // Open MPI's: the first is the job's fabric key, and the second may hold any variable's value.
    if (holds_any(name, {"precondition_transports", "env_list"})) return true;
    const std::vector<std::string> words = words_in_name(name);
    if (words.empty() || std::ranges::count(words, "per") > 0) return false;
    if (words.size() > 1 && is_among(words.back(), {"pass", "pwd"}))
        return !is_among(words[words.size() - 2], {"first", "second", "last", "forward", "backward"});
    const bool only_describes =
        is_among(words.back(), {"file", "path", "dir", "name", "type", "method", "mode", "count", "size", "len",
                                "length", "dim", "checking", "timeout"});
    return !only_describes && std::ranges::any_of(words, is_secret_word);
}

/// A colon also follows a host's name, and words in a sentence.
bool is_secret_header(std::string_view name) {
    return ends_with_any(to_lower(name), {"authorization", "cookie", "password", "-token", "_token", "_secret",
                                          "api-key", "api_key", "apikey"});
}

bool is_switch(std::string_view value) {
    return is_among(to_lower(value), {"", "0", "1", "yes", "no", "true", "false", "on", "off", "none"});
}

/// By the prefixes of Hugging Face, GitHub, GitLab, Slack, NVIDIA and others, of AWS's key ids and of a JSON web token.
bool is_known_token(std::string_view word) {
    constexpr std::string_view prefixes[] = {"hf_",   "ghp_",   "gho_", "ghs_", "github_pat_", "glpat-", "xoxb-",
                                             "xoxp-", "nvapi-", "sk-",  "AKIA", "ASIA",        "eyJ"};
    constexpr std::size_t shortest = 20;
    const auto is_upper = [](unsigned char c) { return std::isupper(c) != 0; };
    // A name such as hf_llama_70b_finetune_run has no long stretch without a separator.
    const auto is_long = [](const std::string& piece) { return piece.size() >= shortest; };
    if (word.size() < shortest || std::ranges::none_of(prefixes, [&](auto each) { return word.starts_with(each); }))
        return false;
    std::string plain(word);
    std::ranges::replace_if(
        plain, [](char c) { return c == '_' || c == '.'; }, '-');
    return std::ranges::any_of(pieces_of(plain, '-'), is_long) ||
           (word.find('-') < 6 && std::ranges::count_if(word, is_upper) >= 4);
}

/// Goes through a text name by name, and looks at what follows each.
class SecretScanner {
public:
    explicit SecretScanner(std::string_view text) : text_(text) {}

    std::string redacted_text() {
        std::string result;
        std::size_t copied = 0;
        for (std::size_t at = 0; at < text_.size();) {
            const std::size_t end = std::ranges::find_if_not(text_.substr(at), is_in_name) - text_.begin();
            const std::optional<Span> secret = end == at ? std::nullopt : secret_at({at, end});
            at = std::max(end, at + 1);
            if (!secret || is_switch(text_of(*secret))) continue;
            result.append(text_.substr(copied, secret->begin - copied)).append(redaction);
            at = copied = secret->end;
        }
        return result.append(text_.substr(copied));
    }

private:
    struct Span {
        std::size_t begin;
        std::size_t end;
    };

    std::string_view text_of(Span span) const { return text_.substr(span.begin, span.end - span.begin); }
    std::string_view from(std::size_t at) const { return text_.substr(at); }
    bool is_at(std::size_t at, std::string_view any_of) const {
        return at < text_.size() && any_of.find(text_[at]) != std::string_view::npos;
    }
    Span until(std::size_t at, std::string_view enders) const {
        return {at, std::min(text_.find_first_of(enders, at), text_.size())};
    }
    std::size_t past_blanks(std::size_t at) const {
        return std::min(text_.find_first_not_of(blanks, at), text_.size());
    }

    /// What is between quotes, else one word.
    Span value_at(std::size_t at) const {
        constexpr std::string_view escaped_quote = R"('\'')";
        if (from(at).starts_with(escaped_quote)) return until(at + escaped_quote.size(), "'");
        return is_at(at, "'\"") ? until(at + 1, text_.substr(at, 1)) : until(at, value_enders);
    }

    std::optional<Span> secret_at(Span span) {
        const std::string_view name = text_of(span);
        const std::string_view rest = from(span.end);
        if (is_known_token(name)) return span;
        if (name == "-----BEGIN") return pem_block(span.begin);
        if (name == "hooks.slack.com" && rest.starts_with('/')) return until(span.end + 1, value_enders);
        if (rest.starts_with("://")) return login_in_url(name, span.end + 3);
        if (name == "sshpass") awaits_sshpass_flag_ = true;
        if (name == "ssh") awaits_sshpass_flag_ = false;
        if (name.starts_with("-p") && std::exchange(awaits_sshpass_flag_, false))
            return value_at(past_blanks(span.begin + 2));
        if (is_among(name, {"-u", "--user", "--proxy-user"}) && is_at(span.end, " ="))
            return password_in(value_at(past_blanks(span.end + 1)));
        if (rest.starts_with('=')) return is_secret_name(name) ? std::optional(assigned_to(span)) : std::nullopt;
        if (rest.starts_with("\":") || rest.starts_with("':"))
            return is_secret_name(name) ? std::optional(value_at(past_blanks(span.end + 2))) : std::nullopt;
        if (rest.starts_with(':') && is_secret_header(name)) return header_value(past_blanks(span.end + 1));
        const std::size_t next = past_blanks(span.end);
        if (next == span.end || is_at(next, "-")) return std::nullopt;
        const bool takes_secret = name.starts_with("--") ? is_secret_name(name) : is_among(name, {"Bearer", "bearer"});
        return takes_secret ? std::optional(value_at(next)) : std::nullopt;
    }

    Span assigned_to(Span name) const {
        const std::size_t at = name.end + 1;
        const std::size_t before = name.begin - 1;  // past the end when there is none
        if (is_at(before, "?&")) return until(at, " \t\r\n'\"&#");
        if (is_at(before, "'\"") && !is_at(at, "'\"")) return until(at, text_.substr(before, 1));
        return from(at).starts_with("Bearer ") ? header_value(at) : value_at(at);
    }

    Span header_value(std::size_t at) const { return is_at(at, "'\"") ? value_at(at) : until(at, "\r\n'\""); }

    std::optional<Span> password_in(Span login) const {
        const std::size_t colon = text_of(login).find(':');
        return colon == std::string_view::npos ? std::nullopt
                                               : std::optional<Span>({login.begin + colon + 1, login.end});
    }

    std::optional<Span> login_in_url(std::string_view scheme, std::size_t at) const {
        const std::size_t length = text_of(until(at, " \t\r\n\"/")).rfind('@');
        if (length == std::string_view::npos) return std::nullopt;
        const Span login{at, at + length};
        // Over HTTP, a token may stand in place of the user.
        return to_lower(scheme).starts_with("http") ? login : password_in(login);
    }

    Span pem_block(std::size_t at) const {
        const std::size_t last_line = text_.find("-----END", at);
        const std::size_t dashes = last_line == std::string_view::npos ? last_line : text_.find("-----", last_line + 5);
        return {at, dashes == std::string_view::npos ? text_.size() : dashes + 5};
    }

    std::string_view text_;
    bool awaits_sshpass_flag_ = false;
};

/// `NAME=VALUE` and `--tag=NAME=VALUE` have their value up to the end of the word, whatever is in it.
std::string redacted_word(std::string_view word) {
    const std::size_t first = word.find('=');
    if (first == std::string_view::npos) return redacted(word);
    const std::size_t begin = word.starts_with("--tag=") ? first + 1 : 0;
    const std::size_t equals = word.find('=', begin);
    const std::string_view name = word.substr(begin, equals - begin);
    if (equals == std::string_view::npos || name.find_first_of("/?") != std::string_view::npos) return redacted(word);
    return redacted(word.substr(0, equals)) + "=" + redacted_value(name, word.substr(equals + 1));
}

std::vector<std::string> words_of_shell_line(std::string_view line) {
    std::vector<std::string> words{""};
    bool is_quoted = false;
    for (std::size_t at = 0; at < line.size(); ++at) {
        if (line[at] == '\'') {
            is_quoted = !is_quoted;
        } else if (line[at] == ' ' && !is_quoted) {
            words.emplace_back();
        } else {
            if (line[at] == '\\' && !is_quoted && at + 1 < line.size()) ++at;
            words.back() += line[at];
        }
    }
    return words;
}

}  // namespace

std::string redacted(std::string_view text) { return SecretScanner(text).redacted_text(); }

std::string redacted_value(std::string_view name, std::string_view value) {
    // A tag may well be called `key` or `key2`.
    if (name.starts_with("key") && words_in_name(name) == std::vector<std::string>{"key"}) return redacted(value);
    return is_secret_name(name) && !is_switch(value) ? std::string(redaction) : redacted(value);
}

std::vector<std::string> redacted_words(std::vector<std::string> words) {
    std::string flag;
    for (std::string& word : words) {
        const bool is_flag = word.starts_with("--");
        word = !is_flag && is_secret_name(flag) ? redacted_value(flag, word) : redacted_word(word);
        flag = is_flag && word.find('=') == std::string::npos ? word : "";
    }
    return words;
}

std::string redacted_command(const std::string& line) {
    const std::vector<std::string> words = words_of_shell_line(line);
    const std::vector<std::string> safe = redacted_words(words);
    return safe == words ? line : shell_line(safe);
}

void redact(std::vector<Fact>& facts) {
    for (Fact& fact : facts) {
        // The other keys are Rollcall's own.
        const bool is_variable = !fact.key.empty() && std::isupper(static_cast<unsigned char>(fact.key[0])) != 0;
        const bool is_users = is_variable || fact.key.starts_with(Fact::tag_prefix);
        const std::string_view name = std::string_view(fact.key).substr(is_variable ? 0 : fact.key.find('.') + 1);
        fact.value = is_users ? redacted_value(name, fact.value) : redacted(fact.value);
    }
}

void redact(RunRecord& record) {
    record.run.command = redacted_command(record.run.command);
    redact(record.facts);
    for (Finding& finding : record.findings) finding.text = redacted(finding.text);
    for (ExperimentRow& experiment : record.experiments) experiment.detail = redacted(experiment.detail);
}

}  // namespace rollcall
