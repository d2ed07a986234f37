"""The log's file under runs that overlap or die, and its lines for real turns on a cluster in memory."""

import fcntl
import json
import multiprocessing
import random
import time

import pytest
from ansible_collections.gpufleet.cluster.plugins.module_utils._base.errors import GpuError
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._evidence import change_log
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._evidence.change_log import Entry, log_path, save
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._k8s import client
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._run import turn_steps
from support.rehearsal import CHANGE, CONSENT, OUT, REBOOT, Machine, Rehearsal, fail, states
from support.variables_page import PROJECT

FORK = multiprocessing.get_context("fork")


@pytest.fixture
def log(tmp_path):
    return tmp_path / "logs/changes.jsonl"


@pytest.fixture
def fleet(monkeypatch):
    return Rehearsal(monkeypatch, "a", "b")


def lines_in(log):
    return [json.loads(line) for line in log.read_text().splitlines()]


def write_lines(log, run, hosts):
    for host in hosts:
        for outcome in ("unfinished", "done"):
            save(
                log,
                [
                    {
                        "run": run,
                        "host": host,
                        "node": None,
                        "playbook": "site",
                        "outcome": outcome,
                        "steps": ["x" * 20_000],
                    }
                ],
            )


def test_runs_at_once_lose_no_line(log, monkeypatch):
    monkeypatch.setattr(client, "POLL_SECONDS", 0.01)
    runs = [FORK.Process(target=write_lines, args=(log, run, "abcde")) for run in "1234"]
    for run in runs:
        run.start()
    for run in runs:
        run.join()
    found = sorted((line["run"], line["host"], line["outcome"]) for line in lines_in(log))
    assert found == [(run, host, "done") for run in "1234" for host in "abcde"]


def test_a_kill_tears_no_line_and_holds_no_lock(log):
    moments = random.Random(1)
    write_lines(log, "first", "a")
    for number in range(15):
        run = FORK.Process(target=write_lines, args=(log, str(number), map(str, range(10**6))))
        run.start()
        time.sleep(moments.uniform(0, 0.03))
        run.kill()
        run.join()
        assert lines_in(log)[0]["run"] == "first"
    write_lines(log, "last", "a")
    assert lines_in(log)[-1]["run"] == "last"


def test_other_lines_and_the_file_s_mode_are_kept(log):
    log.parent.mkdir()
    log.write_bytes(theirs := b'{"format": 2}\r\n\xff no JSON')
    log.chmod(0o664)
    write_lines(log, "1", ['a", "playbook": "x', "a"])
    assert (log.read_bytes().startswith(theirs + b"\n{"), log.stat().st_mode & 0o777) == (True, 0o664)
    assert log.read_bytes().count(b"\n") == 4


@pytest.mark.parametrize("setting", [False, "No", " off ", "none", "/dev/null"])
def test_the_log_can_be_turned_off(setting):
    assert log_path(setting) is None


def test_the_default_is_in_the_user_s_state_folder(monkeypatch):
    monkeypatch.setenv("HOME", "/home/ops")
    monkeypatch.delenv("XDG_STATE_HOME", raising=False)
    assert str(log_path(None)) == str(log_path("True")) == "/home/ops/.local/state/gpufleet/changes.jsonl"


def test_a_turn_has_one_line_with_every_field_in_the_manual(fleet, log):
    fleet.pod("job", "a")
    fleet.before["a", "reboot"] = lambda: fleet.facts["a"]["system"].update(kernel="9.9")
    assert fleet.play("maintain", gpu_change_log=str(log), gpu_change_reason="CHG-1", **REBOOT) == {}
    b, a = lines_in(log)
    assert (a["host"], a["outcome"], a["reason"], a["evicted"], b["evicted"]) == (
        "a",
        "done",
        "CHG-1",
        ["team/job"],
        [],
    )
    assert (a["kernel"], a["offers"]["new"]) == ({"old": b["kernel"]["old"], "new": "9.9"}, {"nvidia.com/gpu": 1})
    assert b["start"] <= b["end"] <= a["start"] <= a["end"]
    manual = (PROJECT / "docs/evidence.md").read_text()
    assert (a.keys(), [field for field in a if f"`{field}`" not in manual]) == (Entry.__annotations__.keys(), [])


def test_the_steps_are_all_those_of_the_plan(fleet, log):
    fleet.play("maintain", hosts=["a"], gpu_change_log=str(log), gpu_maintenance_reason="fan", **OUT)
    assert lines_in(log)[0]["steps"] == ["cordon, and evict no pod", "take the node out for maintenance: fan"]


def test_a_lock_that_is_never_given_up_is_not_waited_for(log, monkeypatch):
    monkeypatch.setattr(change_log, "LOCK_SECONDS", 0)
    save(log, ())
    with open(f"{log}.lock") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        with pytest.raises(GpuError, match="Another program has held"):
            save(log, ())


def test_packages_are_those_that_changed_between_the_readings(fleet, log):
    run = fleet.plan("maintain", hosts=["a"], gpu_change_log=str(log), **REBOOT)
    run.note("installed", "bash 1\nlibc 1:2-3\nold 1", "a")
    fleet.before["a", "reboot"] = lambda: run.note("installed", "bash 1\nlibc 1:2-4\nnew 2", "a")
    fleet.take_turn("a")
    assert lines_in(log)[0]["packages"] == {
        "libc": {"old": "1:2-3", "new": "1:2-4"},
        "new": {"old": None, "new": "2"},
        "old": {"old": "1", "new": None},
    }


def test_a_turn_that_is_cut_off_is_there_with_its_evictions(fleet, log):
    fleet.pod("job", "a")
    fleet.plan("maintain", hosts=["a"], gpu_change_log=str(log), **REBOOT)
    fleet.take_turn("a", until="reboot")
    (line,) = lines_in(log)
    assert (line["outcome"], line["end"], line["evicted"], line["kernel"]["new"]) == (
        "unfinished",
        None,
        ["team/job"],
        None,
    )


def test_a_failed_turn_says_why_and_the_nodes_that_it_spared_have_no_line(fleet, log):
    fleet.plan("site", gpu_change_log=str(log), **CHANGE, **CONSENT)
    fleet.before["a", "parts"] = fail
    fleet.take_turn("a")
    turn_steps.note_failed_turn(fleet.context, Machine(fleet, "a"))
    (line,) = lines_in(log)
    assert (line["outcome"], "it broke" in line["error"]) == ("failed", True)


def test_a_node_whose_jobs_outlast_the_wait_was_put_off(fleet, log):
    fleet.pod("job", "a")
    assert fleet.play("maintain", hosts=["a"], gpu_change_log=str(log), gpu_drain="wait", **REBOOT)
    assert [(line["outcome"], line["evicted"]) for line in lines_in(log)] == [("put-off", [])]


def test_a_preview_and_a_run_with_nothing_to_do_write_nothing(fleet, log):
    fleet.play("maintain", is_preview=True, gpu_change_log=str(log), **OUT, hosts=["a"])
    fleet.play("maintain", gpu_maintenance="in", gpu_change_log=str(log))
    assert not log.parent.exists()


@pytest.mark.parametrize("is_preview", [False, True])
def test_a_log_that_cannot_be_written_refuses_the_run_and_the_plan_s_report_says_so(fleet, tmp_path, is_preview):
    files = {"gpu_change_log": str(tmp_path), "gpu_plan_report_json": str(tmp_path / "plan.json")}
    with pytest.raises(GpuError, match=r"not a regular file\. Set gpu_change_log"):
        fleet.play("maintain", is_preview=is_preview, **files, **REBOOT)
    assert "gpu_change_log" in json.loads((tmp_path / "plan.json").read_text())["refusal"]
    assert (states(fleet), fleet.cluster.lease) == (["serving"] * 2, None)


def test_a_log_that_fails_later_stops_no_turn(fleet, log):
    fleet.before["a", "reboot"] = lambda: (log.unlink(), log.mkdir())
    assert fleet.play("maintain", gpu_change_log=str(log), **REBOOT) == {}
    assert (states(fleet), "cannot be written" in str(fleet.context.said)) == (["serving"] * 2, True)
