#include "core/secrets.hpp"

#include <algorithm>
#include <cctype>
#include <cstdint>
#include <optional>
#include <utility>

#include "core/command_words.hpp"
#include "core/records.hpp"
#include "core/text.hpp"
#include "core/vendor.hpp"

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

bool starts_with_any(std::string_view word, WordList prefixes) {
    return std::ranges::any_of(prefixes, [&](std::string_view prefix) { return word.starts_with(prefix); });
}

bool is_made_of(std::string_view word, std::string_view characters) {
    return word.find_first_not_of(characters) == std::string_view::npos;
}

bool contains_any(std::string_view word, WordList parts) {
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
           contains_any(word, {"secret", "passw", "passphrase", "credential"});
}

bool is_secret_name(std::string_view name) {
    std::vector<std::string> words = words_in_name(name);
    // What follows `per` is a unit, as in ms_per_token.
    words.erase(std::ranges::find(words, "per"), words.end());
    if (words.empty()) return false;
    const std::string_view last = words.back();
    const std::string_view kind = words.size() > 1 ? words[words.size() - 2] : std::string_view();
    if (is_among(last, {"pass", "pwd"}))
        return !is_among(kind, {"first", "second", "last", "forward", "backward", "burnin", "warmup", "soak"});
    if (last == "key" && is_among(kind, {"jira", "issue", "ticket", "cache", "sort", "group", "partition"}))
        words.pop_back();
    else if (is_among(last, {"file", "path", "dir", "name", "type", "method", "mode", "count", "size", "len", "length",
                             "dim", "checking", "timeout"}))
        return false;
    return std::ranges::any_of(words, is_secret_word);
}

/// The variables of libraries and schedulers are recorded without the user asking, so the rules for them are stricter.
bool is_possibly_secret_variable(std::string_view name, std::string_view value) {
    if (!starts_with_any(name, {"NCCL_", "UCX_", "FI_", "OMPI_MCA_", gpu_vendor.variable_prefix, "SLURM_", "PBS_",
                                "LSB_", "TORCHELASTIC_"}))
        return false;
    const bool may_hold_login = value.find('@', value.find("://")) != std::string_view::npos;
    return may_hold_login ||
           contains_any(to_lower(value), {"key=", "token=", "secret=", "password=", "bearer ", "-----begin"}) ||
           (name != "NCCL_IB_PKEY" &&
            contains_any(to_lower(name), {"key", "token", "secret", "passw", "passphrase", "cred", "auth", "cookie"}));
}

/// The first of these Open MPI parameters is the job's fabric key, and the second may contain any variable's value.
bool is_secret_mpi_parameter(std::string_view name) {
    return contains_any(to_lower(name), {"precondition_transports", "env_list"});
}

/// Only a few names count before a colon, because a colon also follows host names and ordinary words.
bool is_secret_header(std::string_view name) {
    return ends_with_any(to_lower(name), {"authorization", "cookie", "password", "passwd", "passphrase", "token",
                                          "secret", "api-key", "api_key", "apikey", "access_key"});
}

bool is_switch(std::string_view value) {
    return is_among(to_lower(value), {"", "0", "1", "yes", "no", "true", "false", "on", "off", "none"});
}

bool is_harmless_value(std::string_view name, std::string_view value) {
    const std::string lower_name = to_lower(name);
    const bool is_short_number = value.size() <= 4 && is_made_of(value, "0123456789.,");
    const bool is_auth_method = is_among(to_lower(value), {"munge", "kerberos", "krb5", "gssapi", "ldap", "oidc",
                                                           "oauth", "jwt", "basic", "publickey", "password"});
    return is_switch(value) || (is_short_number && !contains_any(lower_name, {"passw", "passphrase"})) ||
           (is_auth_method && lower_name.ends_with("auth")) || (name == "PWD" && value.starts_with('/'));
}

bool is_secret_setting(std::string_view name, std::string_view value) {
    return is_secret_mpi_parameter(name) || is_possibly_secret_variable(name, value) ||
           (is_secret_name(name) && !is_harmless_value(name, value));
}

std::size_t longest_piece(std::string_view word, std::string_view separators) {
    std::size_t longest = 0;
    std::size_t length = 0;
    for (const char c : word) {
        length = separators.find(c) == std::string_view::npos ? length + 1 : 0;
        longest = std::max(longest, length);
    }
    return longest;
}

/// Checks the prefixes of Hugging Face, GitHub, GitLab, Slack, NVIDIA and others, of AWS's key ids and of a JSON web
/// token.
bool is_known_token(std::string_view word) {
    constexpr std::size_t shortest = 20;
    if (word.size() < shortest) return false;
    // A name such as hf_llama_70b_finetune_run has no long part without a separator.
    if (starts_with_any(word, {"hf_", "ghp_", "gho_", "ghs_", "github_pat_", "AKIA", "eyJ"}))
        return longest_piece(word, "-_.") >= shortest;
    // A host's name may start with the next three, so the rest must have the form of the key. DNS allows 63 characters
    // between two dots.
    if (starts_with_any(word, {"sk-", "nvapi-"}))
        return longest_piece(word, "-_.") >= 32 || longest_piece(word, ".") > 63;
    if (word.starts_with("ASIA"))
        return longest_piece(word, ".") == shortest && is_made_of(word, "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567.");
    return starts_with_any(word, {"glpat-", "xoxb-", "xoxp-"});
}

/// Whether the part of a URL before its first slash is `HOST` or `HOST:PORT`, and not the start of `USER:PASSWORD`.
bool is_host_and_port(std::string_view text) {
    const std::size_t colon = text.rfind(':');
    if (colon == std::string_view::npos || text.starts_with('[')) return true;
    constexpr std::uint16_t lowest_port_in_use = 20;
    return to_number<std::uint16_t>(text.substr(colon + 1)).value_or(0) >= lowest_port_in_use;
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
        const bool starts_word = span.begin == 0 || is_at(span.begin - 1, value_enders);
        if (starts_word && name.starts_with("-u") && is_at(span.end, name == "-u" ? "'\"" : ":@"))
            return password_in(value_at(span.begin + 2));
        if (is_among(name, {"Bearer", "bearer"}) && is_at(span.end, blanks)) return next_word(span);
        // The name is judged first, since finding a value can take a pass over the rest of the text.
        if (!is_secret_name(name) && !is_secret_setting(name, "")) return std::nullopt;
        const std::optional<Span> value = value_given_to(span);
        return value && is_secret_setting(name, text_of(*value)) ? value : std::nullopt;
    }

    /// From `NAME=X`, `NAME = X`, `"NAME": X`, `NAME: X` or `--NAME X`.
    std::optional<Span> value_given_to(Span name) const {
        if (is_at(name.end, "=")) return assigned_to(name);
        const bool is_quoted = is_at(name.end, "'\"");
        const std::size_t separator = past_blanks(name.end + (is_quoted ? 1 : 0));
        const std::size_t value = past_blanks(separator + 1);
        if (is_at(separator, "=") && !is_at(separator + 1, "=")) return value_at(value);
        if (is_at(separator, ":") && is_quoted) return value_at(value);
        if (is_at(separator, ":") && is_secret_header(text_of(name))) return header_value(value);
        return text_of(name).starts_with("--") ? next_word(name) : std::nullopt;
    }

    std::optional<Span> next_word(Span name) const {
        const std::size_t next = past_blanks(name.end);
        return next == name.end || is_at(next, "-") ? std::nullopt : std::optional(value_at(next));
    }

    Span assigned_to(Span name) const {
        const std::size_t at = name.end + 1;
        const std::size_t before = name.begin - 1;  // past the end when there is none
        if (is_at(before, "?&")) return until(at, " \t\r\n'\"&#");
        if (is_at(before, ";") && !is_at(at, "'\"")) return until(at, is_at(at, "{") ? "\r\n'\"" : " \t\r\n'\";");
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
        std::string_view url = text_of(until(at, " \t\r\n\""));
        // Another URL may follow in a list, and the `@` before an image's digest does not end a login.
        for (const std::string_view end : {"://", "@sha256:", "@sha512:"}) url = url.substr(0, url.find(end));
        const std::string_view before_slash = url.substr(0, url.find('/'));
        std::size_t length = before_slash.rfind('@');
        if (length == std::string_view::npos && !is_host_and_port(before_slash)) length = url.find('@');
        if (length == std::string_view::npos) return std::nullopt;
        const Span login{at, at + length};
        const std::optional<Span> password = password_in(login);
        const std::string protocol = to_lower(scheme);
        if (is_among(protocol, {"ssh", "sftp", "scp", "rsync"})) return password;
        // A token may stand in place of the user, and over HTTP even beside a password.
        return password && !protocol.starts_with("http") ? *password : login;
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

}  // namespace

std::string redacted(std::string_view text) { return SecretScanner(text).redacted_text(); }

std::string redacted_value(std::string_view name, std::string_view value) {
    // A tag may well be called `key` or `key2`.
    if (name.starts_with("key") && words_in_name(name) == std::vector<std::string>{"key"}) return redacted(value);
    return is_secret_setting(name, value) ? std::string(redaction) : redacted(value);
}

std::vector<std::string> redacted_argv(std::vector<std::string> words) {
    std::string flag;
    for (std::string& word : words) {
        const bool is_flag = word.starts_with("--");
        word = !is_flag && is_secret_setting(flag, word) ? std::string(redaction) : redacted_word(word);
        flag = is_flag && word.find('=') == std::string::npos ? word : "";
    }
    return words;
}

std::string redacted_command(const std::string& line) {
    const std::vector<std::string> words = words_of_shell_line(line);
    const std::vector<std::string> safe = redacted_argv(words);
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

void redact(Finding& finding) {
    for (std::string* text : {&finding.text, &finding.diagnosis.symptom, &finding.diagnosis.next_step})
        *text = redacted(*text);
}

void redact(RunRecord& record) {
    record.run.command = redacted_command(record.run.command);
    redact(record.facts);
    for (Finding& finding : record.findings) redact(finding);
    for (HostResult& host : record.host_results) host.reason = redacted(host.reason);
    for (ExperimentRow& experiment : record.experiments) experiment.detail = redacted(experiment.detail);
}

}  // namespace rollcall
