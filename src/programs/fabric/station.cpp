#include "programs/fabric/station.hpp"

#include <poll.h>

#include <algorithm>
#include <map>
#include <thread>

#include "programs/fabric/worker.hpp"

namespace rollcall::experiments {
namespace {

/// A worker is kept from round to round, since CUDA is slow to start, and replaced after any failure.
class GpuStation final : public Station {
public:
    GpuStation(std::vector<Terms> ranks, std::function<void()> pulse)
        : ranks_(std::move(ranks)), pulse_(std::move(pulse)) {}

    std::vector<Account> perform(const std::vector<Duty>& duties) override {
        std::vector<Account> accounts(duties.size());
        std::vector<std::size_t> busy;
        for (std::size_t i = 0; i < duties.size(); ++i) {
            try {
                if (assign(duties[i])) busy.push_back(i);
            } catch (const Failure& failure) {
                accounts[i].break_off(locate::Outcome::failed, failure.what());
            }
        }
        while (!busy.empty()) {
            constexpr int glance_ms = 100;
            std::vector<pollfd> lines;
            lines.reserve(busy.size());
            for (const std::size_t i : busy) lines.push_back({workers_.at(duties[i].rank).descriptor(), POLLIN, 0});
            poll(lines.data(), lines.size(), glance_ms);
            std::erase_if(busy, [&](std::size_t i) {
                pulse_();
                const std::optional<Account> account = workers_.at(duties[i].rank).account();
                if (account) accounts[i] = *account;
                if (accounts[i].is_broken_off) workers_.erase(duties[i].rank);
                return account.has_value();
            });
        }
        return accounts;
    }

    void close() override {
        for (const auto& [rank, worker] : workers_) worker.dismiss();
        for (Patience patience(ranks_.empty() ? 0 : ranks_[0].timeout_s); !workers_.empty(); pulse_()) {
            const auto first = workers_.begin();
            if (first->second.has_ended() || patience.has_run_out()) workers_.erase(first);
            std::this_thread::sleep_for(std::chrono::milliseconds(2));
        }
    }

    bool has_loose_ends() const override { return false; }

private:
    /// Returns whether there is an account to wait for.
    bool assign(const Duty& duty) {
        pulse_();
        if (duty.step == Step::abandon) {
            workers_.erase(duty.rank);
            return false;
        }
        const auto terms = std::ranges::find(ranks_, duty.rank, [](const Terms& each) { return each.rank.rank; });
        if (terms == ranks_.end()) throw Failure("an order came for another process's rank");
        workers_.try_emplace(duty.rank, *terms).first->second.assign(duty);
        return true;
    }

    std::vector<Terms> ranks_;
    std::function<void()> pulse_;
    std::map<int, Worker> workers_;  ///< by rank
};

class HostStation final : public Station {
public:
    HostStation(const Terms& terms, const std::function<void()>& pulse)
        : contestant_(
              terms, [=] { return make_mpi_pair_end(terms.rank, terms.timeout_s, pulse); },
              [=](const Bulletin&) { pulse(); }) {}

    std::vector<Account> perform(const std::vector<Duty>& duties) override {
        std::vector<Account> accounts;
        accounts.reserve(duties.size());
        for (const Duty& duty : duties)
            has_loose_ends_ |= accounts.emplace_back(contestant_.perform(duty)).is_broken_off;
        return accounts;
    }

    void close() override {}
    bool has_loose_ends() const override { return has_loose_ends_; }

private:
    Contestant contestant_;
    bool has_loose_ends_ = false;
};

}  // namespace

std::unique_ptr<Station> make_station(std::vector<Terms> ranks, std::function<void()> pulse) {
    if (!ranks.empty() && ranks[0].rank.device < 0) return std::make_unique<HostStation>(ranks[0], pulse);
    return std::make_unique<GpuStation>(std::move(ranks), std::move(pulse));
}

}  // namespace rollcall::experiments
