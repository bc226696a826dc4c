#pragma once

#include <string>
#include <vector>

// Short forms of a list of hosts. The list must have no duplicates.

namespace rollcall {

/// `login and node[01-03,07]`, `node[01,03,...,63]`. A long list is cut, and ends with `and 14 more`.
std::string fold_hosts(const std::vector<std::string>& hosts);

/// For a message. Up to eight hosts are named in full, so that a search of the output finds them; more are folded.
std::string name_hosts(const std::vector<std::string>& hosts);

/// For Slurm's commands, so it is never cut: `a,b,c` for up to eight hosts, and otherwise `login,node[01-30,37]`.
std::string slurm_host_list(const std::vector<std::string>& hosts);

}  // namespace rollcall
