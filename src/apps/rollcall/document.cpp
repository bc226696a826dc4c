#include "document.hpp"

#include <fmt/format.h>

#include "core/errors.hpp"

namespace rollcall {

std::vector<Argument> output_arguments(DocumentOptions& options, std::span<const reports::Format> formats) {
    std::string names;
    std::string suffixes;
    for (const reports::Format& format : formats) {
        names += (names.empty() ? "" : "|") + format.name;
        suffixes += (suffixes.empty() ? "" : " ") + format.suffixes.front();
    }
    const auto take_output = [&options](const std::string& text) {
        if (text.empty()) throw UsageError("the name is empty. Name a file, or - for the standard output.");
        options.output = text == "-" || text == "/dev/stdout" ? "" : text;
    };
    return {{"-o,--output", "FILE", "Write to this file (default: the standard output)", take_output},
            {"--format", names,
             fmt::format("The output format (default: from the extension of -o ({}), or {} without -o)", suffixes,
                         formats[0].name),
             [&options](const std::string& text) { options.format = text; }}};
}

std::vector<Argument> document_arguments(DocumentOptions& options, std::span<const reports::Format> formats) {
    std::vector<Argument> arguments = output_arguments(options, formats);
    arguments.insert(arguments.begin(), results_file_argument(options.file));
    for (Argument& filter : selection_arguments(options.selection)) {
        filter.take = [&options, name = filter.names, take = filter.take](const std::string& text) {
            take(text);
            options.filters.insert(options.filters.end(), {name, text});
        };
        arguments.push_back(std::move(filter));
    }
    return arguments;
}

DocumentSink::DocumentSink(const DocumentOptions& options) {
    if (!options.output.empty()) path_ = reports::output_path(options.output, options.file);
}

void DocumentSink::write(std::string_view text) {
    if (path_.empty()) return print(text);
    if (!draft_) draft_.emplace(path_);
    draft_->write(text);
}

void DocumentSink::publish() {
    if (draft_) draft_->publish();
}

}  // namespace rollcall
