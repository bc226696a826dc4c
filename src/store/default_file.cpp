#include "store/default_file.hpp"

#include <fmt/format.h>
#include <sys/stat.h>

#include "core/errors.hpp"
#include "core/text.hpp"
#include "store/run_writer.hpp"

namespace rollcall {
namespace {

std::string why_not_appendable(const std::filesystem::path& file) {
    try {
        require_appendable(file);
    } catch (const FileInUse&) {
        // It may be free by the end. If not, the row log keeps the run.
    } catch (const UsageError& error) {
        return error.what();
    }
    return "";
}

}  // namespace

std::filesystem::path state_folder(const Environment& environment) {
    // The XDG specification has a relative path ignored.
    const std::filesystem::path named = value_of(environment, "XDG_STATE_HOME");
    if (named.is_absolute()) return named / "rollcall";
    const std::filesystem::path home = value_of(environment, "HOME");
    return home.is_absolute() ? home / ".local/state/rollcall" : "";
}

DefaultFile choose_default_file(const std::filesystem::path& usual, const Environment& environment) {
    const std::string cause = why_not_appendable(usual);
    if (cause.empty()) return {usual, ""};
    const std::filesystem::path folder = state_folder(environment);
    if (folder.empty()) throw UsageError(cause + " There is no other place, as XDG_STATE_HOME and HOME are not set.");

    std::error_code ignored;
    std::filesystem::create_directories(folder.parent_path(), ignored);
    mkdir(folder.c_str(), 0700);
    const std::filesystem::path file = folder / "results.h5";
    if (const std::string second = why_not_appendable(file); !second.empty())
        throw UsageError(fmt::format("{} The fallback fails too: {}", cause, second));
    return {file, one_line(fmt::format("{} The results go to {} instead. To list them: {}", cause, file.string(),
                                       shell_line({"rollcall", "show", file})))};
}

}  // namespace rollcall
