#pragma once

#include "nccl/links.hpp"
#include "nccl/plugin_library.hpp"

namespace fake_gpu {

/// One communicator's tuner plugin, if the process has one.
class Tuner {
public:
    struct Question {
        Kind kind;
        std::size_t bytes;
        int pipelined;
        bool is_registered;
    };

    Tuner(const CommunicatorFacts& facts, const Links& links);
    ~Tuner();
    Tuner(const Tuner&) = delete;
    Tuner& operator=(const Tuner&) = delete;

    bool is_loaded() const { return library_.version() != 0; }

    /// Lets it change the table. Gives the channels that it asks for, or 0.
    int ask(const Question& question, CostTable& table) const;
    /// The answer changes nothing here.
    void ask_for_chunk_size(const Question& question, const Choice& choice) const;

private:
    int ask_version_2(const Question& question, CostTable& table) const;

    PluginLibrary library_;
    void* context_ = nullptr;
};

}  // namespace fake_gpu
