"""rollcall hosts, through the real aws CLI, against moto on loopback."""

import json
import logging
import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

ROLLCALL = Path(os.environ["ROLLCALL_BIN"]) / "rollcall"
HOME = tempfile.TemporaryDirectory(prefix="rollcall-aws-")

# Nothing of the user's own account, proxy or metadata service is within reach.
os.environ.clear()
os.environ.update(
    PATH=str(Path(sys.executable).parent),
    HOME=HOME.name,
    AWS_EC2_METADATA_DISABLED="true",
    AWS_ACCESS_KEY_ID="dummy",
    AWS_SECRET_ACCESS_KEY="dummy",
    AWS_DEFAULT_REGION="us-east-1",
    AWS_MAX_ATTEMPTS="1",
    MOTO_EC2_LOAD_DEFAULT_AMIS="false",
)

AWKWARD = "-a b,'c' \"d\" $(e)=f"


def launch(client, addresses, tags):
    vpc = client.create_vpc(CidrBlock="10.0.0.0/16")["Vpc"]["VpcId"]
    subnet = client.create_subnet(VpcId=vpc, CidrBlock="10.0.0.0/20")["Subnet"]["SubnetId"]
    specification = [{"ResourceType": "instance", "Tags": [{"Key": k, "Value": v} for k, v in tags.items()]}]
    settings = dict(ImageId="ami-12345678", MinCount=1, MaxCount=1, SubnetId=subnet, TagSpecifications=specification)
    return [client.run_instances(PrivateIpAddress=each, **settings)["Instances"][0]["InstanceId"] for each in addresses]


class Ec2Discovery(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        import boto3
        from moto.server import ThreadedMotoServer

        logging.getLogger("werkzeug").setLevel(logging.ERROR)
        server = ThreadedMotoServer(ip_address="127.0.0.1", port=0, verbose=False)
        server.start()
        cls.addClassCleanup(HOME.cleanup)
        cls.addClassCleanup(server.stop)
        os.environ["AWS_ENDPOINT_URL"] = f"http://127.0.0.1:{server.get_host_and_port()[1]}"

        east = boto3.client("ec2")
        ids = launch(east, ["10.0.1.5", "10.0.0.10", "10.0.0.9", "10.0.0.8"], {"TrainingCluster": "llm"})
        east.stop_instances(InstanceIds=ids[-1:])
        launch(east, ["10.0.2.4"], {"TrainingCluster": "llm2", "Name": "Z\u00fcrich", "my team": AWKWARD})
        launch(boto3.client("ec2", region_name="eu-west-1"), ["10.0.3.4"], {"TrainingCluster": "llm"})

    def hosts(self, *arguments, expect=0, **variables):
        command = [ROLLCALL, "hosts", *arguments]
        done = subprocess.run(command, env={**os.environ, **variables}, capture_output=True, text=True, check=False)
        self.assertEqual(done.returncode, expect, done.stdout + done.stderr)
        if expect == 0:
            return done.stdout
        self.assertEqual(done.stdout, "")
        self.assertRegex(done.stderr, r"\Aerror: [^\n]*\n\Z")
        return done.stderr

    def test_lists_the_running_instances_in_numeric_order(self):
        self.assertEqual(self.hosts("--ec2-tag", "llm"), "ec2-user@10.0.0.9\nec2-user@10.0.0.10\nec2-user@10.0.1.5\n")

    def test_the_variables_and_the_region_are_honoured(self):
        variables = dict(CLUSTER_TAG_VALUE="llm", SSH_USER="ubuntu", SSH_KEY_PATH="/k.pem", GPUS_PER_NODE="8")
        self.assertEqual(
            json.loads(self.hosts("--region", "eu-west-1", "--format", "json", **variables)),
            {
                "source": "ec2",
                "master_addr": "10.0.3.4",
                "master_port": 29500,
                "ssh_key": "/k.pem",
                "hosts": [{"name": "10.0.3.4", "user": "ubuntu", "slots": 8, "ssh_port": None}],
            },
        )

    def test_special_characters_in_a_tag_are_matched_literally(self):
        self.assertEqual(self.hosts("--ec2-tag", f"my team={AWKWARD}"), "ec2-user@10.0.2.4\n")
        self.assertEqual(self.hosts(CLUSTER_TAG_KEY="my team", CLUSTER_TAG_VALUE=AWKWARD), "ec2-user@10.0.2.4\n")
        self.assertIn("no running EC2 instance", self.hosts("--ec2-tag", "ll*", expect=2))

    def test_settings_for_a_terminal_do_not_spoil_the_answer(self):
        variables = dict(PYTHONIOENCODING="latin-1", AWS_CLI_OUTPUT_ENCODING="latin-1")
        variables.update(AWS_CLI_AUTO_PROMPT="on", AWS_PAGER="false", AWS_DEFAULT_OUTPUT="table")
        self.assertEqual(self.hosts("--ec2-tag", "llm2", **variables), "ec2-user@10.0.2.4\n")

    def test_a_missing_or_failing_cli_gets_one_message(self):
        self.assertIn("not on the PATH", self.hosts("--ec2-tag", "llm", expect=4, PATH=HOME.name))
        self.assertIn("absent", self.hosts("--ec2-tag", "llm", expect=4, AWS_PROFILE="absent"))


if __name__ == "__main__":
    unittest.main()
