#include "login/agent/variable_transfer.hpp"

#include <fmt/format.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <iostream>
#include <system_error>

#include "core/errors.hpp"
#include "core/secrets.hpp"
#include "core/text.hpp"
#include "core/write_all.hpp"

namespace rollcall {
namespace {

/// Open MPI's mpirun passes on whatever begins with OMPI_.
constexpr std::string_view mpirun_prefix = "OMPI_ROLLCALL_SET_";

Environment read_from_input(std::size_t count) {
    Environment variables;
    for (std::string entry; variables.size() < count && std::getline(std::cin, entry, '\0') && !std::cin.eof();) {
        const std::size_t equals = entry.find('=');
        if (equals == std::string::npos) break;
        variables[entry.substr(0, equals)] = entry.substr(equals + 1);
    }
    return variables;
}

Environment take_from_environment() {
    Environment variables;
    for (const auto& [name, value] : current_environment()) {
        if (!name.starts_with(mpirun_prefix)) continue;
        variables[name.substr(mpirun_prefix.size())] = value;
        unsetenv(name.c_str());
    }
    return variables;
}

}  // namespace

VariableSender::VariableSender(const Environment& variables, VariableChannel channel) {
    if (channel == VariableChannel::mpirun_environment) {
        Environment& environment = setup_.environment.emplace(current_environment());
        for (const auto& [name, value] : variables) environment[name_under_mpirun(name)] = value;
        return;
    }
    std::string entries;
    for (const auto& [name, value] : variables) entries += fmt::format("{}={}{}", name, value, '\0');
    descriptor_ = memfd_create("variables", MFD_CLOEXEC);
    // Each child opens it anew, and so reads it from the start.
    setup_.input = fmt::format("/proc/self/fd/{}", descriptor_);
    if (descriptor_ >= 0 && write_all(descriptor_, entries)) return;
    const std::string cause = std::generic_category().message(errno);
    close(descriptor_);
    throw Failure(fmt::format("cannot prepare the job's variables for its hosts ({}).", cause));
}

VariableSender::~VariableSender() {
    if (descriptor_ >= 0) close(descriptor_);
}

std::string name_under_mpirun(const std::string& name) { return std::string(mpirun_prefix) + name; }

Environment receive_variables(std::size_t count, VariableChannel channel) {
    const bool is_on_input = channel == VariableChannel::standard_input;
    Environment variables = is_on_input ? read_from_input(count) : take_from_environment();
    if (variables.size() == count) return variables;
    throw Failure(fmt::format("the job's variables did not all arrive ({} of {}). {}", variables.size(), count,
                              is_on_input ? "Check that the launcher passes on its standard input "
                                            "(no ssh -n), and that no login script reads it."
                                          : "Check that mpirun passes on its environment."));
}

std::string as_shell_script(const std::vector<Argv>& commands, const Environment& variables, VariableChannel channel) {
    const bool is_on_input = channel == VariableChannel::standard_input;
    std::string before;
    Argv secrets;
    for (const auto& [name, value] : variables) {
        const bool is_secret = redacted_value(name, value) != value;
        if (is_secret) secrets.push_back(name);
        before += fmt::format("{}={} ", is_on_input ? shell_line({name}) : name_under_mpirun(name),
                              is_secret ? fmt::format("\"${{{}:?}}\"", name) : shell_line({value}));
    }
    // A shell's printf is built in, and so has no command line of its own.
    const bool has_input = is_on_input && !variables.empty();
    if (has_input) before = fmt::format("printf '%s\\0' {}| ", before);
    const std::string_view after = has_input || commands.size() == 1 ? "" : " </dev/null";

    std::string text;
    if (!secrets.empty())
        text = fmt::format("# Note: secrets are not shown. Set {} in the shell that runs this.\n",
                           list_of(secrets, secrets.size()));
    for (std::size_t i = 1; i < commands.size(); ++i)
        text += fmt::format("{}{}{} &\n", before, shell_line(commands[i]), after);
    // The first host's command comes last, so that its exit code is the shell's.
    return text + fmt::format("{}{}{}\n", before, shell_line(commands[0]), after);
}

}  // namespace rollcall
