#pragma once

#include <cuda_runtime_api.h>
#include <gmock/gmock.h>

#include <cstdlib>
#include <optional>
#include <string>
#include <vector>

namespace fake_gpu::testing {

inline void ok(int code) { EXPECT_EQ(code, 0); }

/// Sets an environment variable for as long as it lives.
class Setting {
public:
    Setting(const char* name, const std::string& value) : name_(name) {
        if (const char* old = std::getenv(name)) old_ = old;
        setenv(name, value.c_str(), 1);
    }
    ~Setting() { old_ ? setenv(name_, old_->c_str(), 1) : unsetenv(name_); }
    Setting(const Setting&) = delete;
    Setting& operator=(const Setting&) = delete;

private:
    const char* name_;
    std::optional<std::string> old_;
};

/// Expects `call` to return an error, and to print one line that holds `words`.
template <class Call>
void expect_refusal(const std::string& words, const Call& call) {
    ::testing::internal::CaptureStderr();
    const int code = call();
    const std::string printed = ::testing::internal::GetCapturedStderr();
    EXPECT_NE(code, 0) << words;
    EXPECT_THAT(printed, ::testing::MatchesRegex("fake_gpu: [^\n]*" + words + "[^\n]*\n"));
}

/// A stream and two buffers on one device, which is left current.
struct Gpu {
    explicit Gpu(int index, std::size_t bytes = 1024) : device(index) {
        ok(cudaSetDevice(device));
        ok(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
        ok(cudaMalloc(reinterpret_cast<void**>(&send), bytes));
        ok(cudaMalloc(reinterpret_cast<void**>(&recv), bytes));
    }
    ~Gpu() {
        ok(cudaFree(send));
        ok(cudaFree(recv));
        ok(cudaStreamDestroy(stream));
        ok(cudaSetDevice(0));
    }
    Gpu(const Gpu&) = delete;
    Gpu& operator=(const Gpu&) = delete;

    template <class T>
    void write(void* to, const std::vector<T>& values) const {
        ok(cudaSetDevice(device));
        ok(cudaMemcpyAsync(to, values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice, stream));
    }

    template <class T>
    std::vector<T> read(const void* from, std::size_t count) const {
        std::vector<T> values(count);
        ok(cudaSetDevice(device));
        ok(cudaMemcpyAsync(values.data(), from, count * sizeof(T), cudaMemcpyDeviceToHost, stream));
        return values;
    }

    int device;
    cudaStream_t stream = nullptr;
    char* send = nullptr;
    char* recv = nullptr;
};

}  // namespace fake_gpu::testing
