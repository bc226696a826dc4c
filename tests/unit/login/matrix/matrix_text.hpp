#pragma once

#include <sstream>

#include "login/hosts/cluster.hpp"
#include "login/matrix/cases.hpp"

namespace rollcall::matrix {

inline Matrix matrix_from(const std::string& yaml, const Environment& inherited = {}) {
    std::istringstream bytes(yaml);
    return read_matrix(bytes, "site/m.yaml", inherited);
}

inline Cluster cluster_of(const std::vector<std::string>& names) {
    Cluster cluster;
    for (const std::string& name : names) cluster.hosts.push_back({.name = name, .slots = 96});
    return cluster;
}

inline Matrix shipped(const std::string& name) {
    return read_matrix(std::string(ROLLCALL_SOURCE_DIR) + "/jobs/matrices/" + name, {});
}

}  // namespace rollcall::matrix
