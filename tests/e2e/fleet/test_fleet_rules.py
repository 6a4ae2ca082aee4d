"""The shipped files, as promtool sees them."""

import re
import subprocess

import pytest
from requirements import require_tool


@pytest.fixture
def shipped(prefix):
    return prefix / "share/tidemark/fleet"


def promtool(*arguments):
    require_tool("promtool")
    outcome = subprocess.run(["promtool", *arguments], capture_output=True, text=True)
    assert outcome.returncode == 0, outcome.stdout + outcome.stderr
    return outcome.stdout


def test_the_configuration_loads_both_files_of_rules(shipped):
    assert "2 rule files found" in promtool("check", "config", shipped / "prometheus.yml")


def test_alerts_fire_on_faults_and_not_on_what_looks_like_them(shipped):
    tests = sorted(shipped.glob("tests/*.yml"))
    alerts = set(re.findall(r"alert: (\w+)", (shipped / "alert-rules.yml").read_text()))
    assert alerts == {alert for test in tests for alert in re.findall(r'alertname="(\w+)"', test.read_text())}
    promtool("test", "rules", *tests)
