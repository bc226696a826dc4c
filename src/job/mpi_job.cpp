#include "job/mpi_job.hpp"

#include <mpi.h>

#include <chrono>
#include <climits>
#include <cstdlib>
#include <filesystem>
#include <thread>

#include "core/codec.hpp"
#include "core/errors.hpp"
#include "job/mpi_check.hpp"

namespace rollcall {
namespace {

using namespace std::chrono_literals;

constexpr int lead = 0;
constexpr int alarm_tag = 1;

/// Readies Open MPI for a process that no launcher started.
class LoneSession {
public:
    LoneSession() {
        if (std::getenv("PMIX_RANK") != nullptr) return;
        // Otherwise it starts a daemon, and fails on a host without ssh.
        setenv("OMPI_MCA_ess_singleton_isolated", "1", 0);

        // Isolated processes all have one job id, so one that ends removes the directory of one that is starting.
        constexpr const char* variable = "OMPI_MCA_orte_tmpdir_base";
        std::error_code ignored;
        const char* const chosen = std::getenv(variable);
        std::string name =
            (chosen != nullptr ? chosen : std::filesystem::temp_directory_path(ignored)) / "rollcall-XXXXXX";
        if (mkdtemp(name.data()) == nullptr) return;
        directory_ = name;
        setenv(variable, name.c_str(), 1);
    }

    ~LoneSession() { remove(); }
    LoneSession(const LoneSession&) = delete;
    LoneSession& operator=(const LoneSession&) = delete;

    void remove() const {
        std::error_code ignored;
        if (!directory_.empty()) std::filesystem::remove_all(directory_, ignored);
    }

private:
    std::filesystem::path directory_;
};

/// Uses only non-blocking calls, so that the lead hears an alarm while it waits for the process that raised it.
class MpiJob final : public Job {
public:
    MpiJob() {
        int provided = 0;
        check_mpi(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided), "MPI_Init_thread");
        MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
        check_mpi(MPI_Comm_dup(MPI_COMM_WORLD, &comm_), "MPI_Comm_dup");
        MPI_Comm_rank(comm_, &process_);
        MPI_Comm_size(comm_, &processes_);
    }

    ~MpiJob() override {
        MPI_Comm_free(&comm_);
        MPI_Finalize();
    }

    MpiJob(const MpiJob&) = delete;
    MpiJob& operator=(const MpiJob&) = delete;

    int process() const override { return process_; }
    int processes() const override { return processes_; }

    void barrier() override { complete(MPI_Ibarrier(comm_, &request_), "MPI_Ibarrier"); }

    std::string broadcast(std::string bytes) override {
        size_ = as_count(bytes.size());
        complete(MPI_Ibcast(&size_, 1, MPI_INT, lead, comm_, &request_), "MPI_Ibcast");
        bytes_ = std::move(bytes);
        bytes_.resize(size_);
        complete(MPI_Ibcast(bytes_.data(), size_, MPI_BYTE, lead, comm_, &request_), "MPI_Ibcast");
        return bytes_;
    }

    std::vector<std::string> gather(const std::string& bytes) override {
        size_ = as_count(bytes.size());
        sizes_.resize(is_lead() ? processes_ : 0);
        complete(MPI_Igather(&size_, 1, MPI_INT, sizes_.data(), 1, MPI_INT, lead, comm_, &request_), "MPI_Igather");

        std::vector<int> offsets{0};
        for (const int size : sizes_) offsets.push_back(as_count(std::size_t{0} + offsets.back() + size));
        bytes_.resize(offsets.back());
        complete(MPI_Igatherv(bytes.data(), size_, MPI_BYTE, bytes_.data(), sizes_.data(), offsets.data(), MPI_BYTE,
                              lead, comm_, &request_),
                 "MPI_Igatherv");

        std::vector<std::string> all;
        for (std::size_t i = 0; i < sizes_.size(); ++i) all.push_back(bytes_.substr(offsets[i], sizes_[i]));
        return all;
    }

    void poll() override {
        int arrived = 0;
        MPI_Status status;
        check_mpi(MPI_Iprobe(MPI_ANY_SOURCE, alarm_tag, comm_, &arrived, &status), "MPI_Iprobe");
        if (arrived == 0) return;
        int size = 0;
        MPI_Get_count(&status, MPI_BYTE, &size);
        std::string bytes(size, '\0');
        check_mpi(MPI_Recv(bytes.data(), size, MPI_BYTE, status.MPI_SOURCE, alarm_tag, comm_, &status), "MPI_Recv");
        throw Alarm{decode<Finding>(bytes)};
    }

    void raise_alarm(const Finding& finding) override {
        bytes_ = encode(finding);
        if (MPI_Issend(bytes_.data(), as_count(bytes_.size()), MPI_BYTE, lead, alarm_tag, comm_, &request_) !=
            MPI_SUCCESS)
            return;
        // A lead that has heard needs time to store the run. One that is stuck inside a library will never hear.
        int heard = 0;
        const auto start = std::chrono::steady_clock::now();
        while (std::chrono::steady_clock::now() - start < (heard != 0 ? 300s : 10s)) {
            if (heard == 0) MPI_Test(&request_, &heard, MPI_STATUS_IGNORE);
            std::this_thread::sleep_for(1ms);
        }
    }

private:
    void end_others(int exit_code) override {
        lone_session_.remove();
        if (processes_ > 1) MPI_Abort(MPI_COMM_WORLD, exit_code);
    }

    static int as_count(std::size_t bytes) {
        if (bytes > INT_MAX) throw Failure("a message between the processes exceeds 2 GiB.");
        return static_cast<int>(bytes);
    }

    void complete(int started, std::string_view call) {
        check_mpi(started, call);
        for (int done = 0;; poll()) {
            check_mpi(MPI_Test(&request_, &done, MPI_STATUS_IGNORE), call);
            if (done != 0) return;
        }
    }

    LoneSession lone_session_;
    MPI_Comm comm_ = MPI_COMM_NULL;
    int process_ = 0;
    int processes_ = 1;

    // Members, because a collective cannot be cancelled and may still write to them after an Alarm.
    MPI_Request request_ = MPI_REQUEST_NULL;
    int size_ = 0;
    std::vector<int> sizes_;
    std::string bytes_;
};

}  // namespace

std::unique_ptr<Job> join_mpi_job() { return std::make_unique<MpiJob>(); }

std::string mpi_library_version() {
    char text[MPI_MAX_LIBRARY_VERSION_STRING] = {};
    int length = 0;
    MPI_Get_library_version(text, &length);
    const std::string version = text;
    return version.substr(0, version.find_first_of(",\n"));
}

}  // namespace rollcall
