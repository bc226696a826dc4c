// A tuner such as a site might have installed. It forces one choice, and logs what it is told.

#include <cstdio>

#include "nccl/plugin_api.hpp"
#include "site/site_log.hpp"

namespace {

using namespace fake_gpu;

struct Forced {
    int algorithm = 0;
    int protocol = 2;
    int channels = 3;
};

template <int version>
int init(std::size_t ranks, std::size_t nodes, plugin::Logger logger, void** context) {
    auto* const forced = new Forced;
    if (const char* text =
            std::getenv("FAKE_SITE_TUNER"))  // NOLINTNEXTLINE(bugprone-unchecked-string-to-number-conversion)
        std::sscanf(text, "%d,%d,%d", &forced->algorithm, &forced->protocol, &forced->channels);
    *context = forced;
    site::log("tuner init version={} ranks={} nodes={}", version, ranks, nodes);
    logger(3, 0x40, __FILE__, __LINE__, "The site's tuner has %zu ranks", ranks);
    return 0;
}

template <int version>
int init_v5(void** context, std::uint64_t /*id*/, std::size_t ranks, std::size_t nodes, plugin::Logger logger,
            plugin::NvlinkDomains* /*domains*/, double* /*constants*/) {
    return init<version>(ranks, nodes, logger, context);
}

int choose(void* context, int function, std::size_t bytes, int /*pipelined*/, float** costs, int algorithms,
           int protocols, int is_registered, int* channels) {
    const auto& forced = *static_cast<Forced*>(context);
    auto* const cells = reinterpret_cast<float*>(costs);
    std::string allowed;
    for (int cell = 0; cell < algorithms * protocols; ++cell) {
        allowed += cell % protocols == 0 && cell > 0 ? "," : "";
        allowed += cells[cell] < 0 ? '-' : 'x';
    }
    site::log("tuner call function={} bytes={} registered={} cells={}", function, bytes, is_registered, allowed);
    if (float& cell = cells[forced.algorithm * protocols + forced.protocol]; cell >= 0) cell = 0;
    *channels = forced.channels;
    return 0;
}

int choose_v3(void* context, int function, std::size_t bytes, int pipelined, float** costs, int algorithms,
              int protocols, int* channels) {
    return choose(context, function, bytes, pipelined, costs, algorithms, protocols, 0, channels);
}

int choose_v2(void* context, int function, std::size_t bytes, int /*has_collnet*/, int /*has_nvls*/, int /*pipelined*/,
              int* algorithm, int* protocol, int* channels) {
    const auto& forced = *static_cast<Forced*>(context);
    site::log("tuner call function={} bytes={}", function, bytes);
    *algorithm = forced.algorithm;
    *protocol = forced.protocol;
    *channels = forced.channels;
    return 0;
}

int finalize(void* context) {
    delete static_cast<Forced*>(context);
    site::log("tuner finalize");
    return 0;
}

}  // namespace

extern "C" {
[[gnu::visibility("default")]] plugin::TunerV2 ncclTunerPlugin_v2{"site", init<2>, choose_v2, finalize};
[[gnu::visibility("default")]] plugin::TunerV3 ncclTunerPlugin_v3{"site", init<3>, choose_v3, finalize};
[[gnu::visibility("default")]] plugin::TunerV4 ncclTunerPlugin_v4{"site", init<4>, choose, finalize};
[[gnu::visibility("default")]] plugin::TunerV5 ncclTunerPlugin_v5{"site", init_v5<5>, choose, finalize};
[[gnu::visibility("default")]] plugin::TunerV6 ncclTunerPlugin_v6{{"site", init_v5<6>, choose, finalize}, nullptr};
}
