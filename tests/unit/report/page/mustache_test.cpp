#include "report/page/mustache.hpp"

#include <gtest/gtest.h>

#include "report/model/escape.hpp"

namespace rollcall::mustache {
namespace {

Value text_value(std::string text) { return {Value::Kind::set, std::move(text)}; }

std::string filled(std::string_view source) {
    Value host = text_value("");
    host.add_member("name", text_value("a<b"));
    host.add_member("note", {});
    Value data = text_value("");
    data.add_member("note", text_value("outer"));
    data.add_member("rack", text_value("7"));
    data.add_member("host", host);
    data.add_member("gpus", {Value::Kind::list, "", {text_value("0"), text_value("{{rack}}")}});
    data.add_member("none", {Value::Kind::list});
    return fill(source, data, reports::html_text);
}

TEST(Mustache, EscapesAValueUnlessItIsInThreeBraces) {
    EXPECT_EQ(filled("{{host.name}} {{{host.name}}}."), "a&lt;b a<b.");
    EXPECT_EQ(reports::html_text("<&>\"'é"), "&lt;&amp;&gt;&quot;&apos;é");
}

TEST(Mustache, ShowsASectionForEachItemAndNeverReadsAValueAsATemplate) {
    EXPECT_EQ(filled("{{#gpus}}[{{.}}]{{/gpus}}{{#none}}x{{/none}}{{#absent}}y{{/absent}}"), "[0][{{rack}}]");
}

TEST(Mustache, ShowsAnInvertedSectionOnlyForWhatIsEmpty) {
    EXPECT_EQ(filled("{{^none}}a{{/none}}{{^gpus}}b{{/gpus}}{{^host.note}}c{{/host.note}}{{^rack}}d{{/rack}}"), "ac");
}

TEST(Mustache, LooksOutwardsForANameButStopsAtOneThatIsUnset) {
    EXPECT_EQ(filled("{{#host}}{{rack}}({{note}}){{/host}}{{note}}"), "7()outer");
}

TEST(Mustache, DropsOnlyLinesThatContainNothingButASectionTag) {
    EXPECT_EQ(filled("{{#rack}}\n  {{#none}}\nx\n  {{/none}}\n{{.}}\n{{/rack}}\n{{#rack}}y{{/rack}}\n"), "7\ny\n");
}

TEST(Mustache, RefusesAMalformedTemplate) {
    EXPECT_THROW(filled("{{rack"), std::logic_error);
    EXPECT_THROW(filled("{{#rack}}"), std::logic_error);
    EXPECT_THROW(filled("{{/rack}}"), std::logic_error);
    EXPECT_THROW(filled("{{#rack}}{{/host}}"), std::logic_error);
}

}  // namespace
}  // namespace rollcall::mustache
