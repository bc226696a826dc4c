#pragma once

#include <string>
#include <vector>

// What assets/junit.xml is filled from.

namespace rollcall::reports {

struct JunitProperty {
    std::string name;
    std::string value;

    static void fields(auto& self, auto&& visit) {
        visit("name", self.name);
        visit("value", self.value);
    }
};

/// Each run is a suite with one test case.
struct JunitSuite {
    std::string run_id;
    std::string test;
    std::string name;
    std::string timestamp;
    std::string seconds;
    std::string verdict;
    bool is_skipped = false;
    bool is_failure = false;
    bool is_error = false;
    std::string message;
    std::vector<std::string> findings;
    std::vector<std::string> figures;
    std::vector<JunitProperty> properties;

    static void fields(auto& self, auto&& visit) {
        visit("run_id", self.run_id);
        visit("test", self.test);
        visit("name", self.name);
        visit("timestamp", self.timestamp);
        visit("seconds", self.seconds);
        visit("verdict", self.verdict);
        visit("is_skipped", self.is_skipped);
        visit("is_failure", self.is_failure);
        visit("is_error", self.is_error);
        visit("message", self.message);
        visit("findings", self.findings);
        visit("figures", self.figures);
        visit("properties", self.properties);
    }
};

struct JunitSuites {
    std::string tests;
    std::string failures;
    std::string errors;
    std::vector<JunitSuite> suites;

    static void fields(auto& self, auto&& visit) {
        visit("tests", self.tests);
        visit("failures", self.failures);
        visit("errors", self.errors);
        visit("suites", self.suites);
    }
};

std::string format_xml(const JunitSuites& suites);

}  // namespace rollcall::reports
