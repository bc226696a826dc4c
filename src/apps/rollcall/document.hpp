#pragma once

#include <optional>

#include "report/model/output.hpp"
#include "selection_arguments.hpp"
#include "system/atomic_file.hpp"

// What `report` and `export` share: the flags that select runs and a format, and the output file.

namespace rollcall {

struct DocumentOptions {
    std::string file;
    std::string format;
    std::string output;  ///< empty for the standard output
    Selection selection;
    std::vector<std::string> filters;  ///< the words that made `selection`
};

/// `-o` and `--format`. The arguments store their values in `options`.
std::vector<Argument> output_arguments(DocumentOptions& options, std::span<const reports::Format> formats);

/// The results file, `output_arguments` and the filters.
std::vector<Argument> document_arguments(DocumentOptions& options, std::span<const reports::Format> formats);

/// The file named by `-o`, which is replaced only by `publish`, or the standard output.
class DocumentSink {
public:
    /// Throws UsageError when the file must not or cannot be written.
    explicit DocumentSink(const DocumentOptions& options);

    void write(std::string_view text);
    void publish();

private:
    std::filesystem::path path_;
    std::optional<AtomicFile> draft_;
};

}  // namespace rollcall
