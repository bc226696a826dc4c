#include "programs/commgroups/commgroups_run.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <set>

#include "control/exchange.hpp"
#include "core/set_variable.hpp"
#include "kernels/hash.hpp"
#include "measure/memory_fit.hpp"
#include "measure/retiming.hpp"
#include "programs/commgroups/group_checks.hpp"
#include "programs/commgroups/verified_allreduce.hpp"
#include "programs/groups/group_communicators.hpp"
#include "system/suspension.hpp"

namespace rollcall {
namespace {

/// One partition of the ranks, with what is measured in it.
struct CommGroup {
    const GroupCommunicator& shared;
    std::unique_ptr<VerifiedAllreduce> allreduce;
    CommunicatorRow row;
    std::set<int> reported;  ///< in process 0: the ranks whose wrong data has been reported

    bool has_right_members() const { return row.members == CommunicatorRow::right_members; }
};

/// Every process takes the same steps. Only process 0 has the figures until `share_results` sends them.
class CommgroupsRun final : public Test {
public:
    explicit CommgroupsRun(RunContext& context)
        : context_(context),
          control_(context.control),
          progress_(context.progress),
          own_(context.options.own_as<CommgroupsOptions>()),
          communicator_set_(context),
          communicators_(context, communicator_set_) {}

    void run() override {
        if (!context_.rank_map.can_run()) return;
        if (plan() && open() && allocate()) {
            context_.recorder.begin();
            for (CommGroup& group : groups_) create(group);
            for (CommGroup& group : groups_) verify(group);
            count();
            progress_.set_stage(Position::testing);
            for (CommGroup& group : groups_) time_alone(group);
            time_at_once();
            progress_.set_stage(Position::ending);
            if (uses_nccl()) communicator_set_.transport()->review(TransportMonitor::Stage::every_point_ran);
            close();
        }
        communicator_set_.release();
    }

private:
    bool uses_nccl() const { return context_.rank_map.backend == BackendKind::nccl; }

    bool plan() {
        if (!uses_nccl() && (own_.uses_fresh_ids || own_.connects_lazily)) {
            throw UsageError(fmt::format("{} works only on GPUs, and this run is on the mpi back end. Leave it out.",
                                         own_.uses_fresh_ids ? "--create ids" : "--connect"));
        }
        LayoutPlan plan = plan_layout(own_.layout, context_.ranks());
        context_.recorder.add(plan.notes, plan.findings);
        if (plan.partitions.empty()) return false;
        partitions_ = std::move(plan.partitions);
        context_.recorder.edit([&](RunRecord& record) {
            record.run.min_bytes = record.run.max_bytes = own_.bytes;
            record.run.step_factor = 2;
        });
        add_fact("layout", plan.layout);
        add_fact("create", own_.uses_fresh_ids ? "ids" : "split");
        return true;
    }

    bool open() {
        if (own_.connects_lazily) set_variable("NCCL_RUNTIME_CONNECT", *own_.connects_lazily ? "1" : "0");
        if (!communicators_.open(partitions_, own_.uses_fresh_ids)) return false;
        for (const GroupCommunicator& shared : communicators_.all()) {
            const Partition& each = shared.partition;
            const CommunicatorRow row{each.name, each.dimensions, static_cast<int>(each.ranks.size()) / each.members,
                                      each.members};
            groups_.push_back({.shared = shared, .row = row});
        }
        return true;
    }

    // All buffers are allocated first, so that any later growth in memory is due to the library.
    bool allocate() {
        progress_.enter("measuring the free memory");
        const std::vector<Memory> memory = gather_joined(control_, communicator_set_.own_memory());
        const std::uint64_t each = std::min(VerifiedAllreduce::bytes_needed(own_.bytes), UINT64_MAX / groups_.size());
        if (!share_results(control_.is_process_0()
                               ? require_free_memory(each * groups_.size(), context_.ranks(), memory)
                               : std::vector<Finding>{}))
            return false;
        const std::int64_t calls = std::min<std::int64_t>(context_.options.measure.iterations, max_useful_slots);
        const std::int64_t slots = broadcast(
            control_,
            control_.is_process_0() ? slots_to_allocate(each * groups_.size(), calls, context_.ranks(), memory) : 0);
        progress_.enter("allocating buffers");
        std::uint64_t seed = context_.options.measure.seed;
        for (CommGroup& group : groups_) {
            seed = kernels::mix_seed(seed, 0);
            group.allreduce = std::make_unique<VerifiedAllreduce>(group.shared.own_ranks(), group.shared.name,
                                                                  own_.bytes, slots, seed);
        }
        watch_for_wrong_data();
        return true;
    }

    void create(CommGroup& group) {
        // MPI created its world communicator in MPI_Init, so there is nothing to time.
        if (&group == &groups_.front() && !uses_nccl()) return group.shared.communicator.connect();
        progress_.enter("waiting to create " + group.shared.name);
        const std::vector<Memory> before = communicator_set_.own_memory();
        was_resumed();
        control_.barrier();

        const double time_us = communicators_.create(group.shared);
        for (const double other : gather(control_, time_us)) group.row.create_us = std::max(group.row.create_us, other);
        forget_if_suspended(group.row.create_us);
        group.row.create_bytes = growth_since(before);
        share_results({});
    }

    // The members are checked after the first call, or the check itself would make the connections.
    void verify(CommGroup& group) {
        const std::vector<Memory> before = communicator_set_.own_memory();
        was_resumed();
        std::vector<Sample> samples = group.allreduce->time_first_call(control_, progress_);
        count_calls(group.allreduce->take_calls());
        progress_.enter("collecting the results of the first call in communicator " + group.row.name);
        samples = gather_joined(control_, samples);
        group.row.first_bytes = growth_since(before);
        if (control_.is_process_0()) group.row.first_us = row_for(group, samples).time_us;
        forget_if_suspended(group.row.first_us);

        std::vector<Finding> findings = communicators_.check_members(group.shared);
        group.row.members = findings.empty() ? CommunicatorRow::right_members : CommunicatorRow::wrong_members;
        // With the wrong members the sum is always wrong, so it is not reported.
        if (control_.is_process_0() && findings.empty())
            findings = judge_data(group, samples, "the first call", {.verification_calls = 1});
        share_results(findings);
        watch_for_wrong_data();
    }

    // NCCL's log also shows any communicator that this program did not ask for.
    void count() {
        progress_.enter("counting the communicators");
        std::vector<commgroups::CommunicatorCount> own;
        const std::vector<int>& answered = communicators_.answered();
        const std::vector<NcclRank> logged =
            uses_nccl() ? communicator_set_.transport()->logged() : std::vector<NcclRank>(answered.size());
        for (std::size_t local = 0; local < logged.size(); ++local) {
            const bool is_logged = logged[local].communicator_count() > 0;
            own.push_back({is_logged ? logged[local].communicator_count() : answered[local], is_logged,
                           logged[local].connected_eagerly});
        }
        const std::vector<commgroups::CommunicatorCount> all = gather_joined(control_, own);
        commgroups::CountOutcome outcome;
        if (control_.is_process_0())
            outcome = commgroups::judge_counts(all, context_.ranks(), own_.expect_communicators,
                                               own_.connects_lazily.value_or(false));
        for (const auto& [key, value] : broadcast(control_, outcome.facts)) add_fact(key, value);
        share_results(outcome.findings);
    }

    void time_alone(CommGroup& group) {
        if (!group.has_right_members()) return;
        progress_.enter("preparing to synchronize the streams of " + group.allreduce->name());
        group.shared.communicator.prepare_alignment();
        const std::vector<Sample> samples = time_loop({group.allreduce.get()}).front();
        Row row;
        std::vector<Finding> findings;
        if (control_.is_process_0()) {
            row = row_for(group, samples);
            group.row.steady_us = row.time_us;
            group.row.busbw = row.busbw;
            findings = judge_data(group, samples, "alone", loop_order());
        }
        share_results(findings);
        row.calls = group.allreduce->take_calls();
        if (&group != &groups_.front()) return count_calls(row.calls);
        context_.recorder.add_row(broadcast(control_, row), {});
        context_.recorder.end_line();
    }

    void time_at_once() {
        std::vector<VerifiedAllreduce*> allreduces;
        for (const CommGroup& group : groups_) {
            if (group.has_right_members()) allreduces.push_back(group.allreduce.get());
        }
        if (allreduces.size() < 2) return;
        const std::vector<std::vector<Sample>> all = time_loop(allreduces);
        for (VerifiedAllreduce* allreduce : allreduces) count_calls(allreduce->take_calls());
        std::vector<Finding> findings;
        auto samples = all.begin();
        for (CommGroup& group : groups_) {
            if (!group.has_right_members() || !control_.is_process_0()) continue;
            group.row.at_once_us = row_for(group, *samples).time_us;
            std::ranges::move(judge_data(group, *samples++, "with all groups at once", loop_order()),
                              std::back_inserter(findings));
        }
        share_results(findings);
    }

    void close() {
        progress_.set_wrong_data_source(nullptr);
        groups_.clear();
        communicators_.close();
    }

    /// In process 0, returns every rank's sample for each allreduce.
    std::vector<std::vector<Sample>> time_loop(const std::vector<VerifiedAllreduce*>& allreduces) {
        auto [samples, includes_suspension] =
            VerifiedAllreduce::time_loop(allreduces, context_.options.measure.iterations, control_, progress_);
        if (includes_suspension) context_.recorder.add({}, {suspended_too_often("a group's loop")});
        progress_.enter("collecting the times");
        for (std::vector<Sample>& each : samples) each = gather_joined(control_, each);
        return std::move(samples);
    }

    CallOrder loop_order() const { return VerifiedAllreduce::loop_order(context_.options.measure.iterations); }

    void count_calls(const CallCount& calls) {
        context_.recorder.edit([&](RunRecord& record) { record.run.calls += calls; });
    }

    /// Discards the time of a step that cannot be repeated, if the job was suspended during it.
    void forget_if_suspended(double& time_us) {
        if (any_process(control_, was_resumed())) time_us = -1;
    }

    Row row_for(const CommGroup& group, const std::vector<Sample>& samples) const {
        std::vector<double> times_us(samples.size());
        std::ranges::transform(samples, times_us.begin(), &Sample::time_us);
        Row row = make_row(VerifiedAllreduce::call_for(group.row.ranks, own_.bytes), std::move(times_us), Average::max);
        row.wrong = 0;
        for (const Sample& sample : samples) row.wrong += sample.wrong();
        return row;
    }

    /// Adds to the group's count of wrong elements. A fault that persists is reported only once.
    std::vector<Finding> judge_data(CommGroup& group, const std::vector<Sample>& samples, std::string_view when,
                                    const CallOrder& order) const {
        const Row row = row_for(group, samples);
        group.row.wrong = std::max<std::int64_t>(group.row.wrong, 0) + row.wrong;
        std::vector<Mismatch> mismatches;
        for (const Sample& sample : samples) std::ranges::copy(sample.mismatches, std::back_inserter(mismatches));
        const std::size_t known = group.reported.size();
        for (const Mismatch& mismatch : mismatches) group.reported.insert(mismatch.rank);
        if (group.reported.size() == known) return {};

        std::vector<Finding> findings = judge_mismatches(
            row, mismatches, group.shared.partition.ranks,
            {.reduces = true, .shares_output = true, .order = order, .repeat_command = context_.repeat_command()});
        for (Finding& finding : findings)
            finding.text = fmt::format("communicator {} ({}): {}", group.row.name, when, finding.text);
        return findings;
    }

    /// In process 0, returns the largest growth of any rank.
    std::int64_t growth_since(const std::vector<Memory>& before) {
        std::uint64_t most = 0;
        for (const std::uint64_t other : gather(control_, largest_growth(before, communicator_set_.own_memory())))
            most = std::max(most, other);
        return static_cast<std::int64_t>(most);
    }

    /// Lets the watchdog ask for wrong data, so that a hang does not hide wrong data that was found before it.
    void watch_for_wrong_data() {
        std::vector<const Communicator*> communicators;
        for (const CommGroup& group : groups_) {
            if (group.row.members != CommunicatorRow::wrong_members)
                communicators.push_back(&group.allreduce->communicator());
        }
        progress_.set_wrong_data_source([communicators] { return ranks_with_failed_verifications(communicators); });
    }

    void add_fact(const std::string& key, const std::string& value) {
        context_.recorder.edit([&](RunRecord& record) {
            record.facts.push_back({"", communicator_fact_prefix + key, value});
        });
    }

    /// Sends process 0's rows and `findings` to every process, and records them. Returns whether there were no
    /// findings.
    bool share_results(const std::vector<Finding>& findings) {
        std::pair<std::vector<CommunicatorRow>, std::vector<Finding>> update{{}, findings};
        for (const CommGroup& group : groups_) update.first.push_back(group.row);
        update = broadcast(control_, update);
        for (std::size_t i = 0; i < groups_.size(); ++i) groups_[i].row = update.first[i];
        context_.recorder.edit([&](RunRecord& record) { record.communicators = update.first; });
        context_.recorder.add({}, update.second);
        return update.second.empty();
    }

    RunContext& context_;
    ControlPlane& control_;
    Progress& progress_;
    const CommgroupsOptions& own_;
    CommunicatorSet communicator_set_;
    GroupCommunicators communicators_;
    std::vector<Partition> partitions_;
    std::vector<CommGroup> groups_;  ///< the world first
};

}  // namespace

std::unique_ptr<Test> make_commgroups_run(RunContext& context) { return std::make_unique<CommgroupsRun>(context); }

}  // namespace rollcall
