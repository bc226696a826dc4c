#include "job_logs/dumps/parse_pickle.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <utility>

namespace rollcall::job_logs {
namespace {

/// The names are those of Python's `pickletools`.
enum class Opcode : std::uint8_t {
    mark = '(',
    empty_tuple = ')',
    stop = '.',
    binbytes = 'B',
    short_binbytes = 'C',
    binfloat = 'G',
    binint = 'J',
    binint1 = 'K',
    binint2 = 'M',
    none = 'N',
    binunicode = 'X',
    empty_list = ']',
    append = 'a',
    appends = 'e',
    binget = 'h',
    long_binget = 'j',
    binput = 'q',
    long_binput = 'r',
    setitem = 's',
    tuple = 't',
    setitems = 'u',
    empty_dict = '}',
    proto = 0x80,
    tuple1 = 0x85,
    tuple2 = 0x86,
    tuple3 = 0x87,
    newtrue = 0x88,
    newfalse = 0x89,
    long1 = 0x8a,
    short_binunicode = 0x8c,
    memoize = 0x94,
    frame = 0x95,
};

constexpr std::array<std::pair<char, const char*>, 13> opcodes_that_run_code{{{'c', "GLOBAL"},
                                                                              {'\x93', "STACK_GLOBAL"},
                                                                              {'R', "REDUCE"},
                                                                              {'b', "BUILD"},
                                                                              {'i', "INST"},
                                                                              {'o', "OBJ"},
                                                                              {'\x81', "NEWOBJ"},
                                                                              {'\x92', "NEWOBJ_EX"},
                                                                              {'\x82', "EXT1"},
                                                                              {'\x83', "EXT2"},
                                                                              {'\x84', "EXT4"},
                                                                              {'P', "PERSID"},
                                                                              {'Q', "BINPERSID"}}};

class PickleParser {
public:
    explicit PickleParser(std::string_view bytes) : bytes_(bytes), tree_(bytes.size()) {}

    ValueTree parse() && {
        for (;;) {
            const auto opcode = read<Opcode>();
            switch (opcode) {
                case Opcode::proto: take(1); break;
                case Opcode::frame: take(8); break;
                case Opcode::none: push({}); break;
                case Opcode::newtrue: push(tree_.add_number(1)); break;
                case Opcode::newfalse: push(tree_.add_number(0)); break;
                case Opcode::binint1: push(tree_.add_number(read<std::uint8_t>())); break;
                case Opcode::binint2: push(tree_.add_number(read<std::uint16_t>())); break;
                case Opcode::binint: push(tree_.add_number(read<std::int32_t>())); break;
                case Opcode::long1: push(long_number(take(read<std::uint8_t>()))); break;
                case Opcode::binfloat:
                    push(tree_.add_real(std::bit_cast<double>(__builtin_bswap64(read<std::uint64_t>()))));
                    break;
                case Opcode::short_binbytes:
                case Opcode::short_binunicode: push(tree_.add_text(take(read<std::uint8_t>()))); break;
                case Opcode::binbytes:
                case Opcode::binunicode: push(tree_.add_text(take(read<std::uint32_t>()))); break;
                case Opcode::empty_tuple:
                case Opcode::empty_list: push(tree_.add_container(Kind::list)); break;
                case Opcode::empty_dict: push(tree_.add_container(Kind::dict)); break;
                case Opcode::mark: mark(); break;
                case Opcode::tuple: make_tuple(count_since_mark()); break;
                case Opcode::tuple1: make_tuple(1); break;
                case Opcode::tuple2: make_tuple(2); break;
                case Opcode::tuple3: make_tuple(3); break;
                case Opcode::append: fill(Kind::list, 1); break;
                case Opcode::appends: fill(Kind::list, count_since_mark()); break;
                case Opcode::setitem: fill(Kind::dict, 2); break;
                case Opcode::setitems: fill(Kind::dict, count_since_mark()); break;
                case Opcode::binput: remember(read<std::uint8_t>()); break;
                case Opcode::long_binput: remember(read<std::uint32_t>()); break;
                case Opcode::memoize: remember(memo_.size()); break;
                case Opcode::binget: push(recalled(read<std::uint8_t>())); break;
                case Opcode::long_binget: push(recalled(read<std::uint32_t>())); break;
                case Opcode::stop: finish(); return std::move(tree_);
                default: refuse(static_cast<char>(opcode));
            }
        }
    }

private:
    using Kind = TreeValue::Kind;

    [[noreturn]] void damaged(std::string_view problem) const {
        // After a crash of the host or of the file server, the rest of a file can read as zeros.
        if (const std::size_t written = bytes_.find_last_not_of('\0') + 1; written < at_) refuse_cut_off(written);
        throw BadDump(
            fmt::format("is damaged near byte {}: {}. If it is a copy, copy it again as a binary file.", at_, problem));
    }

    [[noreturn]] void refuse(char opcode) const {
        for (const auto& [code, name] : opcodes_that_run_code) {
            if (code != opcode) continue;
            throw BadDump(fmt::format(
                "is refused: its pickle opcode {} at byte {} would import, call or build a Python object. A Flight "
                "Recorder dump holds only data. Do not load this file with Python unless you trust it.",
                name, at_ - 1));
        }
        damaged(fmt::format("0x{:02x} is not a pickle opcode that a dump uses", static_cast<std::uint8_t>(opcode)));
    }

    std::string_view take(std::size_t count) {
        if (count > bytes_.size() - at_) refuse_cut_off(bytes_.size());
        at_ += count;
        return {bytes_.data() + at_ - count, count};
    }

    template <typename Number>
    Number read() {
        static_assert(std::endian::native == std::endian::little);
        Number value;
        std::memcpy(&value, take(sizeof value).data(), sizeof value);
        return value;
    }

    TreeValue long_number(std::string_view digits) {
        if (digits.size() > sizeof(std::int64_t)) return {Kind::other};
        std::int64_t value = !digits.empty() && static_cast<std::int8_t>(digits.back()) < 0 ? -1 : 0;
        std::memcpy(&value, digits.data(), digits.size());
        return tree_.add_number(value);
    }

    void push(TreeValue value) {
        if (++values_ > most_dump_values) refuse_past_limit(most_dump_values, "values");
        stack_.push_back(value);
    }

    void mark() {
        if (marks_.size() == deepest_dump_nesting) refuse_past_limit(deepest_dump_nesting, "levels of nesting");
        marks_.push_back(stack_.size());
    }

    std::size_t count_since_mark() {
        if (marks_.empty()) damaged("a list or a dictionary ends that has not begun");
        const std::size_t count = stack_.size() - marks_.back();
        marks_.pop_back();
        return count;
    }

    std::span<const TreeValue> top(std::size_t count) const {
        if (stack_.size() < count + (marks_.empty() ? 0 : marks_.back())) damaged("a value is missing");
        return std::span(stack_).last(count);
    }

    void make_tuple(std::size_t count) {
        const TreeValue tuple = tree_.add_container(Kind::list);
        tree_.append(tuple, top(count));
        stack_.resize(stack_.size() - count);
        push(tuple);
    }

    void fill(Kind kind, std::size_t count) {
        const auto values = top(count + 1);
        if (values.front().kind != kind) damaged("items have no list or dictionary to go into");
        if (kind == Kind::dict && count % 2 != 0) damaged("a key has no value");
        tree_.append(values.front(), values.subspan(1));
        stack_.resize(stack_.size() - count);
    }

    void remember(std::size_t index) {
        // Picklers number the memo in order, and remember a value once.
        if (index > memo_.size() || index >= values_) damaged("the pickle's memo is out of order");
        if (index == memo_.size()) memo_.emplace_back();
        memo_[index] = top(1).front();
    }

    TreeValue recalled(std::size_t index) const {
        if (index >= memo_.size()) damaged("it refers to a value that is not in the pickle's memo");
        return memo_[index];
    }

    void finish() {
        if (stack_.size() != 1 || !marks_.empty()) damaged("the pickle ends inside a value");
        if (bytes_.find_first_not_of(std::string_view("\0\r\n ", 4), at_) != std::string_view::npos)
            throw BadDump(
                fmt::format("has more data after the end of its pickle, at byte {}. Give each rank's dump as a "
                            "file of its own.",
                            at_));
        tree_.root = stack_.front();
    }

    std::string_view bytes_;
    std::size_t at_ = 0;
    std::size_t values_ = 0;
    ValueTree tree_;
    std::vector<TreeValue> stack_;
    std::vector<std::size_t> marks_;
    std::vector<TreeValue> memo_;
};

}  // namespace

bool is_pickle(std::string_view start) {
    return start.size() >= 2 && start[0] == '\x80' && start[1] >= 2 && start[1] <= 5;
}

ValueTree parse_pickle(std::string_view bytes) { return PickleParser(bytes).parse(); }

}  // namespace rollcall::job_logs
