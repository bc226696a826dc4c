#include "job_logs/dumps/parse_pickle.hpp"

#include <gmock/gmock.h>

#include <map>
#include <string>

#include "dump_examples.hpp"

namespace rollcall::job_logs {
namespace {

using ::testing::HasSubstr;
using namespace std::string_literals;

std::string pickle_of(const std::string& opcodes) { return "\x80\x02" + opcodes + '.'; }

std::string times(std::size_t count, const std::string& opcodes) {
    std::string all;
    for (std::size_t nth = 0; nth < count; ++nth) all += opcodes;
    return all;
}

TEST(ParsePickle, RefusesEveryOpcodeThatImportsCallsOrBuildsByItsName) {
    const std::map<char, std::string> names{
        {'c', "GLOBAL"},  {'\x93', "STACK_GLOBAL"}, {'R', "REDUCE"},       {'b', "BUILD"},   {'i', "INST"},
        {'o', "OBJ"},     {'\x81', "NEWOBJ"},       {'\x92', "NEWOBJ_EX"}, {'\x82', "EXT1"}, {'\x83', "EXT2"},
        {'\x84', "EXT4"}, {'P', "PERSID"},          {'Q', "BINPERSID"}};
    for (const auto& [opcode, name] : names) {
        const std::string bytes = pickle_of("}("s + opcode + "collections\nOrderedDict\n");
        EXPECT_TRUE(looks_like_dump(bytes));
        EXPECT_THAT(refusal_of(bytes), HasSubstr("rank_1 is refused: its pickle opcode " + name + " at byte 4 "));
    }
}

TEST(ParsePickle, ReadsNumbersOfEveryWidthAndSign) {
    const std::map<std::string, std::int64_t> numbers{{"K\xff", 255},
                                                      {"M\xff\xff", 65535},
                                                      {"J\xfe\xff\xff\xff", -2},
                                                      {"\x8a\x00"s, 0},
                                                      {"\x8a\x05\x00\x00\x00\x80\x00"s, 2147483648},
                                                      {"\x8a\x05\x00\x00\x00\x00\xff"s, -4294967296},
                                                      {"G\x40\x08\0\0\0\0\0\0"s, 3}};
    for (const auto& [opcodes, number] : numbers) {
        const std::string bytes = pickle_of(opcodes);
        const ValueTree tree = parse_pickle(bytes);
        EXPECT_EQ(tree.number(tree.root), number);
    }
    EXPECT_EQ(parse_pickle(pickle_of("\x8a\x09" + std::string(9, '\1'))).root.kind, TreeValue::Kind::other);
}

TEST(ParsePickle, KeepsTheOrderOfAListThatIsFilledInBatches) {
    std::string opcodes = "]\x94";
    for (char nth = 0; nth < 100; ++nth) opcodes += "K"s + nth + "\x85" + 'a';
    const std::string bytes = pickle_of(opcodes);
    const ValueTree tree = parse_pickle(bytes);
    ASSERT_EQ(tree.items(tree.root).size(), 100);
    for (int nth = 0; nth < 100; ++nth) EXPECT_EQ(tree.number(tree.items(tree.items(tree.root)[nth])[0]), nth);
}

TEST(ParsePickle, RefusesCycles) {
    EXPECT_THAT(refusal_of(pickle_of("]q\0h\0a"s)), HasSubstr("contains itself"));
    EXPECT_THAT(refusal_of(pickle_of("]q\0]h\0aa"s)), HasSubstr("contains itself"));
}

TEST(ParsePickle, RefusesAListThatDoublesThroughTheMemo) {
    std::string opcodes = "(]q\0"s;
    for (char level = 0; level < 29; ++level)
        opcodes += "h"s + level + 'h' + level + "\x86q" + static_cast<char>(level + 1);
    EXPECT_THAT(refusal_of(pickle_of(opcodes + 't')), HasSubstr("values when its shared parts are expanded"));
}

TEST(ParsePickle, AllowsNestingUpToTheLimitWithOrWithoutMarks) {
    for (const std::size_t depth : {deepest_dump_nesting, deepest_dump_nesting + 1}) {
        const auto expected = HasSubstr(depth > deepest_dump_nesting ? "more than 32 levels" : "has neither");
        EXPECT_THAT(refusal_of(pickle_of(times(depth, "](") + times(depth, "e"))), expected);
        EXPECT_THAT(refusal_of(pickle_of("N" + times(depth, "\x85"))), expected);
        EXPECT_THAT(refusal_of(times(depth, "[") + times(depth, "]")), expected);
    }
}

TEST(ParsePickle, RefusesTooManyValues) {
    EXPECT_THAT(refusal_of(pickle_of(std::string(most_dump_values + 1, 'N'))), HasSubstr("more than 16000000 values"));
}

TEST(ParsePickle, SaysWhatIsDamaged) {
    const std::map<std::string, std::string> problems{{"e", "has not begun"},
                                                      {"](ae", "a value is missing"},
                                                      {"}(Nu", "a key has no value"},
                                                      {"}Na", "no list or dictionary"},
                                                      {"h\x05", "not in the pickle's memo"},
                                                      {"Nr\xff\xff\xff\x7f", "memo is out of order"},
                                                      {"N\x94\x94", "memo is out of order"},
                                                      {"NN", "ends inside a value"},
                                                      {"\xfe", "0xfe is not a pickle opcode"},
                                                      {"X\xff\xff\xff\xff", "cut off"}};
    for (const auto& [opcodes, problem] : problems) EXPECT_THAT(refusal_of(pickle_of(opcodes)), HasSubstr(problem));
}

}  // namespace
}  // namespace rollcall::job_logs
