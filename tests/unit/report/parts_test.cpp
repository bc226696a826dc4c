#include <gmock/gmock.h>

#include "core/blamed_parts.hpp"
#include "made_up.hpp"
#include "report/page/page.hpp"

namespace rollcall::reports {
namespace {

TEST(PartsInAReport, AreFewAndFoldedAndTheBlamedOneIsAmongThem) {
    RunRecord record = testing::made_up_run(1024);
    for (const Rank& rank : record.ranks) {
        record.parts.push_back({"gpu", rank.host, fmt::format("GPU {}", rank.device), rank.model,
                                fmt::format("serial-{}.", rank.rank), rank.uuid, "", "", rank.pci});
    }
    record.findings = {{Verdict::corrupt, 1000, record.ranks[1000].host, "wrong data"}};
    identify_blamed_parts(record);
    const Page page = make_page(make_report({&record, 1}));
    const std::string html = format_html(page);
    EXPECT_THAT(html, ::testing::HasSubstr("<dt>Part</dt><dd>GPU 0 on node126: Made-up GPU, serial serial-1000.,"));
    EXPECT_THAT(html, ::testing::HasSubstr(R"(<details class="table"><summary><h4>GPU identities</h4>)"));
    EXPECT_THAT(html, ::testing::HasSubstr(">serial-1000.<"));
    EXPECT_THAT(html, ::testing::Not(::testing::HasSubstr("serial-500.")));
    EXPECT_THAT(format_markdown(page), ::testing::HasSubstr("- **Part:** GPU 0 on node126"));
}

}  // namespace
}  // namespace rollcall::reports
