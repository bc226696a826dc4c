#include "core/secrets.hpp"

#include <gmock/gmock.h>

#include <random>

#include "core/environment.hpp"
#include "core/records.hpp"
#include "core/text.hpp"

namespace rollcall {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Key;
using ::testing::Not;

/// Each has a secret where its `%` is.
const std::vector<std::string> places_of_secrets{
    "https://a.example/x?sv=2024&sig=%&se=2026",
    "https://a.example/x?X-Amz-Signature=%#top",
    "https://a.example/x?AWSAccessKeyId=%&Expires=9",
    "https://a.example/x?key=%",
    "https://%@a.example/repo.git",
    "redis://me:%@a.example:6379/0",
    "sshpass -p % ssh -p 22 : ssh",
    "/usr/bin/sshpass -v -p% ssh",
    "sshpass -p '%' ssh",
    "curl -u me:% a.example",
    "curl -H 'Authorization: %' a.example",
    "X-Api-Key: %",
    "sent Bearer % to it",
    "login --password % --quiet",
    "login --api-key=% --quiet",
    "env 'DB_PASS=%' A=1",
    R"({"user": "me", "apiToken": "%"})",
    "https://hooks.slack.com/%",
    "nats://%@mq:4222",
    "nats://a:4222,nats://%@b:4222",
    "docker://me:%@a.example/ubuntu:22.04@sha256:9f3a",
    "Uid=me;Pwd=%;Server=db1",
    "user=me pass=%",
    "token: %",
    "api_token = % and more",
    R"({"token" : "%"})",
    "curl -ume:% a.example",
    "curl -u'me:%' a.example",
    "env NCCL_PROFILER_TOKENS=% t",
    "env NCCL_AUTHHEADER=% t",
    "env TOKEN_PER_JOB=% t",
    "mpirun --mca_base_env_list % t",
};

std::string filled(std::string place, const std::string& secret) { return place.replace(place.find('%'), 1, secret); }

TEST(Secrets, OnlyTheSecretIsTakenOutOfAText) {
    for (const std::string& place : places_of_secrets) {
        const std::string wanted = filled(place, "REDACTED");
        EXPECT_EQ(redacted(filled(place, "s3cr.et+x")), wanted);
    }
    EXPECT_EQ(redacted("sshpass -p 'two words' ssh"), "sshpass -p 'REDACTED' ssh");
    EXPECT_EQ(redacted("Authorization: Basic bWU6cw=="), "Authorization: REDACTED");
    EXPECT_EQ(redacted("a -----BEGIN KEY-----\nabc\n-----END KEY----- b"), "a REDACTED b");
    EXPECT_EQ(redacted("by hf_" + std::string(34, 'x') + " alone"), "by REDACTED alone");
}

TEST(Secrets, HarmlessTextStaysWhole) {
    for (const char* text :
         {"ssh -p 2222 -o PasswordAuthentication=no -o StrictHostKeyChecking=accept-new", "sshpass -e ssh -p 22",
          "ssh://git@a.example/repo", "https://a.example/@team/x?page=2&design=3", "auth01: cannot be reached",
          "Host key verification failed.", "=mlx5_0:1,mlx5_1:1", "NCCL_IB_PKEY=0x8001", "env -u SLURM_GRES srun",
          "--tokens 4096 --key-file /etc/k", "hf_llama_70b_finetune_run_12",
          "GPU-9f3a61c2-77aa-4b5c-9f3a-61c277aa4b5c"})
        EXPECT_EQ(redacted(text), text);
}

TEST(Secrets, APasswordInAUrlMayContainASlash) {
    EXPECT_EQ(redacted("https://me:SEK/RET@host/x"), "https://REDACTED@host/x");
    for (const char* secret : {"ab/SECRET", "/SECRET", "7/SECRET/", "1234"})
        EXPECT_EQ(redacted(filled("s3://AKID:%@bucket/a@b", secret)), "s3://AKID:REDACTED@bucket/a@b");
    for (const char* url : {"https://a.example:8443/@team/x", "http://[::1]/a@b", "docker://ubuntu:22.04@sha256:9f3a",
                            "docker://a.example:5000/ubuntu:22.04@sha256:9f3a"})
        EXPECT_EQ(redacted(url), url);
}

TEST(Secrets, AHarmlessTagStaysWhole) {
    for (const std::string tag : {"burnin_pass=2", "pass=12", "site=ASIA-SOUTHEAST1-RACK-07", "jira_key=OPS-123",
                                  "auth=munge", "shard_key=128", "PWD=/home/me"}) {
        const auto [name, value] = split_assignment(tag);
        EXPECT_EQ(redacted_value(name, value), value);
        EXPECT_EQ(redacted(tag), tag);
        EXPECT_THAT(redacted_argv({"--tag", tag}), ElementsAre("--tag", tag));
    }
    EXPECT_THAT(redacted_argv({"--tag", "pass=s", "--tag=password=1234", "--tag=token=123456"}),
                ElementsAre("--tag", "pass=REDACTED", "--tag=password=REDACTED", "--tag=token=REDACTED"));
}

TEST(Secrets, AHostIsNotTakenForAToken) {
    for (const std::string host :
         {"sk-DC1-ROW04-RACK17-N3", "sk-Dc1-Row04-Rack17-Node3.Example.Org", "sk-computenodeofgpucluster01",
          "nvapi-GATEWAY-EU-WEST-01", "ASIASOUTHEAST1RACK07", "ASIA-EAST-RACK-7.example.org", "gpu[1-4]-u12:8"})
        EXPECT_EQ(redacted("rank 1 on " + host), "rank 1 on " + host);
    const std::string piece = "aB3dE6gH9jK2mN5-";
    const std::string tokens[] = {"sk-" + std::string(32, 'f'), "nvapi-" + piece + piece + piece + piece,
                                  "glpat-" + piece + "pQ8s", "ASIA" + std::string(16, 'Q')};
    for (const std::string& token : tokens) EXPECT_EQ(redacted(token), "REDACTED");
}

TEST(Secrets, ANameIsClassifiedByItsWords) {
    for (const char* name : {"api_token", "API-KEY", "apikey", "clientSecret", "db.password", "SSHPASS", "TOKEN_2",
                             "pass", "auth", "wandb_key", "secret_cache_key"})
        EXPECT_EQ(redacted_value(name, "a b"), "REDACTED") << name;
    for (const char* name : {"author", "tokens", "tokenizer", "ms_per_token", "cache_key", "key", "key_file", "design"})
        EXPECT_EQ(redacted_value(name, "a b"), "a b") << name;
}

TEST(Secrets, AreRedactedInARecordsCommandFactsAndFindings) {
    RunRecord record{.run = {.command = shell_line({"t", "--tag", "token=it's secret", "--tag=a_key=so is this",
                                                    "--tag", "agent=sshpass -p 'a b' ssh", "--tag", "rack=it's 7"})},
                     .facts = {{"", "tag.token", "s"}, {"", "NCCL_URL", "u?sig=s"}, {"", "tag.rack", "7"}},
                     .findings = {{.text = "Repeat with: env 'NCCL_URL=u?sig=s' t"}}};

    redact(record);

    EXPECT_EQ(record.run.command, shell_line({"t", "--tag", "token=REDACTED", "--tag=a_key=REDACTED", "--tag",
                                              "agent=sshpass -p 'REDACTED' ssh", "--tag", "rack=it's 7"}));
    EXPECT_THAT(record.facts, ElementsAre(Fact{"", "tag.token", "REDACTED"}, Fact{"", "NCCL_URL", "u?sig=REDACTED"},
                                          Fact{"", "tag.rack", "7"}));
    EXPECT_EQ(record.findings[0].text, "Repeat with: env 'NCCL_URL=u?sig=REDACTED' t");
}

TEST(Secrets, AVariableThatContainsOneIsNotShared) {
    EXPECT_THAT(shareable_variables(
                    {{"NCCL_IB_PKEY", "0x8001"}, {"NCCL_URL", "u?sig=s"}, {"OMPI_MCA_agent", "sshpass -p s ssh"}}),
                ElementsAre(Key("NCCL_IB_PKEY")));
}

TEST(Secrets, AVariableThatMayContainOneIsNotShared) {
    for (const char* name : {"NCCL_PROFILER_TOKENS", "NCCL_AUTHHEADER", "NCCL_TOKEN_PER_JOB", "UCX_KEY_FILE",
                             "FI_CREDS2", "OMPI_MCA_mca_base_env_list"}) {
        for (const char* value : {"s", "1", "1234"}) EXPECT_THAT(shareable_variables({{name, value}}), IsEmpty());
    }
    for (const char* value : {"https://me:SEK/RET@host/x", "s3://AKID:443/SECRET@bucket", "nats://SE/CRET@mq:4222",
                              "a,monkey=1", "BEARER s", "-----begin s"})
        EXPECT_THAT(shareable_variables({{"NCCL_X", value}, {"NCCL_IB_PKEY", value}, {"TORCHELASTIC_RUN_ID", value}}),
                    IsEmpty());
}

TEST(Secrets, SeveralInOneTextAreAllRedactedAndASecondPassChangesNothing) {
    std::mt19937 random(7);
    for (int round = 0; round < 2000; ++round) {
        std::string text;
        for (int part = 0; part < 4; ++part)
            text += filled(places_of_secrets[random() % places_of_secrets.size()], "zzz") + "\n";
        const std::string once = redacted(text);
        ASSERT_THAT(once, Not(HasSubstr("zzz"))) << text;
        ASSERT_EQ(redacted(once), once) << text;

        const std::string command = redacted_command(shell_line({"t", "--tag", "a=" + text}));
        ASSERT_EQ(command, shell_line({"t", "--tag", "a=" + once}));
        // A text may end anywhere, as in a log that was cut.
        const std::string cut = text.substr(0, random() % text.size());
        ASSERT_EQ(redacted(redacted(cut)), redacted(cut)) << cut;
    }
}

}  // namespace
}  // namespace rollcall
