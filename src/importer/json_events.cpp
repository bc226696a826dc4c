#include "importer/json_events.hpp"

#include <iterator>
#include <nlohmann/json.hpp>
#include <vector>

namespace rollcall {
namespace {

class SaxHandler : public nlohmann::json_sax<nlohmann::json> {
public:
    explicit SaxHandler(const JsonListener& listener) : listener_(listener) {}

    bool null() override { return value(""); }
    bool boolean(bool truth) override { return value(truth ? "true" : "false"); }
    bool number_integer(number_integer_t number) override { return value(std::to_string(number)); }
    bool number_unsigned(number_unsigned_t number) override { return value(std::to_string(number)); }
    bool number_float(number_float_t /*number*/, const string_t& text) override { return value(text); }
    bool string(string_t& text) override { return value(text); }
    bool binary(binary_t& /*bytes*/) override { return false; }
    bool start_object(std::size_t /*size*/) override { return enter(); }
    bool start_array(std::size_t /*size*/) override { return enter(); }
    bool end_array() override { return leave(); }
    bool end_object() override {
        leave();
        listener_.on_object_end(path_);
        return true;
    }
    bool key(string_t& name) override {
        path_.resize(lengths_.back());
        path_ += path_.empty() ? name : "/" + name;
        return true;
    }
    bool parse_error(std::size_t /*at*/, const std::string& /*token*/,
                     const nlohmann::json::exception& /*error*/) override {
        return false;
    }

    std::size_t bytes_since_value = 0;

private:
    bool value(const std::string& text) {
        bytes_since_value = 0;
        listener_.on_value(path_, text);
        return true;
    }
    bool enter() {
        constexpr std::size_t deepest = 32;
        lengths_.push_back(path_.size());
        return lengths_.size() < deepest;
    }
    bool leave() {
        path_.resize(lengths_.back());
        lengths_.pop_back();
        return true;
    }

    const JsonListener& listener_;
    std::string path_;
    std::vector<std::size_t> lengths_;
};

/// The parser keeps a whole value in memory, so this iterator ends the input where a value grows too long.
struct BoundedInput {
    using iterator_category = std::input_iterator_tag;
    using value_type = char;
    using difference_type = std::ptrdiff_t;
    using pointer = const char*;
    using reference = char;

    char operator*() const { return static_cast<char>(text->sgetc()); }
    BoundedInput& operator++() {
        ++handler->bytes_since_value;
        if (text->sbumpc() == '\n') ++*lines;
        return *this;
    }
    bool operator==(const BoundedInput& /*end*/) const {
        return text->sgetc() == std::char_traits<char>::eof() || handler->bytes_since_value > longest_json_value_bytes;
    }

    std::streambuf* text;
    SaxHandler* handler;
    std::uint64_t* lines;
};

}  // namespace

bool read_json_document(std::streambuf& text, const JsonListener& listener, std::uint64_t& lines) {
    SaxHandler handler(listener);
    const BoundedInput input{&text, &handler, &lines};
    return nlohmann::json::sax_parse(input, input, &handler, nlohmann::json::input_format_t::json, false);
}

}  // namespace rollcall
