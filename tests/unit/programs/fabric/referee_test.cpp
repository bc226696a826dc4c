#include "programs/fabric/referee.hpp"

#include <gmock/gmock.h>

namespace rollcall::experiments {
namespace {

using locate::Outcome;
using ::testing::ElementsAre;
using ::testing::FieldsAre;
using Culprit = locate::Observation::Culprit;

Account mishap(Outcome outcome, const std::string& detail, bool blames_peer = false) {
    Account account{.blames_peer = blames_peer};
    account.break_off(outcome, detail);
    return account;
}

/// One experiment between ranks 0 and 1, on hosts a and b. All goes well but for what is in `script`.
class OneBout : public ::testing::Test {
protected:
    locate::Observation observe() {
        Referee referee({{{.rank = 0, .host = "a"}}, {{.rank = 1, .host = "b", .process = 1}}},
                        [this](const std::vector<Duty>& duties) {
                            std::vector<std::optional<Account>> accounts;
                            accounts.reserve(duties.size());
                            for (const Duty& duty : duties) accounts.push_back(perform(duty));
                            return accounts;
                        });
        referee.start();
        const RoundResult result = referee.run({locate::Scope::rails, {{{0, 0}, {1, 0}}}}, 4096, 1);
        row = result.rows.at(0);
        return result.observations.at(0);
    }

    std::optional<Account> perform(const Duty& duty) {
        steps[duty.rank].push_back(duty.step);
        if (duty.step == Step::connect) invitations.push_back(duty.peer_info.invitation.at(0));
        if (script.contains({duty.rank, duty.step})) return script.at({duty.rank, duty.step});
        Account account{.rate = duty.step == Step::transfer ? 10.0 + duty.rank : 0};
        if (duty.step == Step::get_ready && duty.peer_info.member == 0) account.invitation = {42};
        return account;
    }

    std::map<std::pair<int, Step>, std::optional<Account>> script;
    std::array<std::vector<Step>, 2> steps;
    std::vector<int> invitations;
    ExperimentRow row;
};

TEST_F(OneBout, EachEndGivesTheRateAtWhichItSent) {
    EXPECT_THAT(observe(), FieldsAre(Outcome::measured, 10, 11, Culprit::unknown, ""));
    EXPECT_THAT(invitations, ElementsAre(42, 42));
    EXPECT_EQ(row, (ExperimentRow{1, "rails", 0, "a", 0, 1, "b", 0, 4096, 10, 11, 0, "measured", ""}));
}

TEST_F(OneBout, AGpuThatDidNotStartIsItsOwnCulpritAndIsNotWaitedForAgain) {
    script[{1, Step::start}] = mishap(Outcome::hung, "wedged");
    EXPECT_THAT(observe(), FieldsAre(Outcome::hung, 0, 0, Culprit::b, "wedged"));
    EXPECT_THAT(steps[1], ElementsAre(Step::start));
}

TEST_F(OneBout, SoIsOneThatCannotAllocate) {
    script[{0, Step::get_ready}] = mishap(Outcome::failed, "out of memory.");
    EXPECT_THAT(observe(), FieldsAre(Outcome::failed, 0, 0, Culprit::a, "out of memory"));
    EXPECT_THAT(steps[1], ElementsAre(Step::start, Step::get_ready));
}

TEST_F(OneBout, AFailureInConnectingIsNobodysOwnAndTheOtherEndAbandons) {
    script[{0, Step::connect}] = mishap(Outcome::failed, "refused");
    EXPECT_THAT(observe(), FieldsAre(Outcome::failed, 0, 0, Culprit::unknown, "refused"));
    EXPECT_THAT(steps[1], ElementsAre(Step::start, Step::get_ready, Step::connect, Step::abandon));
    EXPECT_EQ(row.wrong, Row::unchecked);
}

TEST_F(OneBout, AHangTellsMoreThanTheErrorOfWhoeverLostItsPeer) {
    script[{0, Step::transfer}] = mishap(Outcome::failed, "remote error", true);
    script[{1, Step::transfer}] = mishap(Outcome::hung, "stuck");
    EXPECT_THAT(observe(), FieldsAre(Outcome::hung, 0, 0, Culprit::unknown, "stuck"));
}

TEST_F(OneBout, AnEndsOwnErrorTellsMoreThanTheOthersHang) {
    script[{0, Step::transfer}] = mishap(Outcome::hung, "stuck");
    script[{1, Step::transfer}] = mishap(Outcome::failed, "Xid 79");
    EXPECT_THAT(observe(), FieldsAre(Outcome::failed, 0, 0, Culprit::unknown, "Xid 79"));
}

TEST_F(OneBout, AHangInPartingCounts) {
    script[{1, Step::part}] = mishap(Outcome::hung, "closing");
    EXPECT_EQ(observe().outcome, Outcome::hung);
}

TEST_F(OneBout, WrongDataOutlivesALaterHangAndTheLossOfTheHost) {
    script[{1, Step::transfer}] = Account{.outcome = Outcome::corrupt, .detail = "flipped", .wrong = 3};
    script[{0, Step::part}] = mishap(Outcome::hung, "closing");
    script[{1, Step::part}] = std::nullopt;
    EXPECT_THAT(observe(), FieldsAre(Outcome::corrupt, 0, 0, Culprit::unknown, "flipped"));
    EXPECT_EQ(row.wrong, 3);
}

TEST_F(OneBout, AHostLostBeforeTheyMeetSaysNothingOfTheOther) {
    script[{1, Step::get_ready}] = std::nullopt;
    EXPECT_THAT(observe(), FieldsAre(Outcome::not_run, 0, 0, Culprit::unknown, "b was lost"));
}

}  // namespace
}  // namespace rollcall::experiments
