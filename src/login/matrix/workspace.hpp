#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace rollcall::matrix {

/// The files of one matrix in the out-dir, which are all named `NAME-DATE-TIME.*`. One process at a time holds them.
class Workspace {
public:
    /// A new one, with `suffix` after the time. Throws UsageError.
    static Workspace create(const std::filesystem::path& folder, const std::string& name,
                            const std::string& suffix = "");
    /// The latest of that name that has results and no suffix. Throws UsageError, as when a process holds it.
    static std::optional<Workspace> latest(const std::filesystem::path& folder, const std::string& name);

    Workspace(Workspace&& other) noexcept;
    Workspace& operator=(Workspace&&) = delete;
    ~Workspace();

    std::filesystem::path file(const std::string& extension) const { return stem_ + extension; }
    std::filesystem::path results() const { return file(".h5"); }
    std::filesystem::path logs() const { return file(".logs"); }
    /// The tickets of its jobs lie beside this.
    std::filesystem::path pending_runs() const { return logs() / "job"; }

    /// For one in which nothing has run.
    void discard() const;

private:
    explicit Workspace(std::string stem);

    std::string stem_;
    int lock_ = -1;
};

}  // namespace rollcall::matrix
