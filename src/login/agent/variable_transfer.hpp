#pragma once

#include "system/child.hpp"

// How a job's variables reach its agents. Any user of a host can read a command line, so they are not put there.

namespace rollcall {

/// MPICH's mpirun gives its input to one process only, so under any mpirun the variables are in its environment.
enum class VariableChannel { standard_input, mpirun_environment };

/// Keeps variables ready for any number of launchers.
class VariableSender {
public:
    /// Throws Failure.
    VariableSender(const Environment& variables, VariableChannel channel);
    ~VariableSender();
    VariableSender(const VariableSender&) = delete;
    VariableSender& operator=(const VariableSender&) = delete;

    /// The setup for a launcher's process. It is valid while this object exists.
    const ChildSetup& setup() const { return setup_; }

private:
    int descriptor_ = -1;
    ChildSetup setup_;
};

/// The name that a variable has in mpirun's environment.
std::string name_under_mpirun(const std::string& name);

/// Reads `count` variables in the agent, and removes them from the agent's own environment. Throws Failure.
Environment receive_variables(std::size_t count, VariableChannel channel);

/// Lines for a shell, which run the commands side by side and send them the variables. A value that looks like a secret
/// is not printed: the lines take it from the shell.
std::string as_shell_script(const std::vector<Argv>& commands, const Environment& variables, VariableChannel channel);

}  // namespace rollcall
