"""What fuzzing and odd files showed of the parsers, and the property that keeps the rest."""

import json
import re
import tomllib

import pytest
from ansible_collections.gpufleet.cluster.plugins.module_utils._base.errors import GpuError
from ansible_collections.gpufleet.cluster.plugins.module_utils._runtime import cri
from ansible_collections.gpufleet.cluster.plugins.module_utils._runtime.runtimes import Docker
from ansible_collections.gpufleet.cluster.plugins.module_utils._runtime.toml_text import config_version
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._hostplan.containerd_toml import for_kubernetes
from hypothesis import given, settings
from hypothesis import strategies as st
from support.parsers import DEB822, KERNEL_LOG, MIG_TABLES, PARSERS, REPORT, TOML, saved

JUNK = ["", "null", "[]", "[[]]", "{}", "{a=1}", "-1", "1.5", "nan", "2024-01-01", "=", "\udcff", "\0", "²", "\n", "#"]
JUNK += ["9" * 5000, "0x" + "f" * 5000, "!!set {a}", '!!int ""', "!!bool x", "&a [*a]", '"']
HANDLERS = {"handlers": ["runc"], "default": "runc", "cdi": True}


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("parsers")
    return lambda parser, text: PARSERS[parser][0](text, folder)


@pytest.mark.parametrize("parser", PARSERS)
@settings(max_examples=50)
@given(data=st.data())
def test_a_damaged_sample_gives_plain_data_or_a_message(read, parser, data):
    pieces = re.findall(r'"[^"\n]*"|[\w./-]+|\s+|.', PARSERS[parser][1])
    changes = st.dictionaries(st.sampled_from(range(len(pieces))), st.sampled_from(JUNK + pieces), max_size=3)
    for index, piece in data.draw(changes).items():
        pieces[index] = piece
    try:
        result = read(parser, "".join(pieces))
    except GpuError as error:
        assert len(str(error).split()) > 2
    else:
        assert json.loads(json.dumps(result)) is not None


@pytest.mark.parametrize("parser", sorted(PARSERS.keys() - {"toml edit"}))
def test_line_ends_from_windows_change_nothing(read, parser):
    sample = PARSERS[parser][1]
    assert read(parser, sample.replace("\n", "\r\n")) == read(parser, sample)


@pytest.mark.parametrize("name", ["a && b <in", "caf\udce9", "\x1b[0m"], ids=["markup", "Latin-1", "control"])
def test_a_process_s_name_cannot_spoil_a_report(read, name):
    (gpu,) = read("report", REPORT.replace("train", name))["gpus"]
    assert (gpu["processes"][0]["pid"], gpu["health"]["uncorrectable_ecc"]["volatile"]) == (7, 2)


@pytest.mark.parametrize(
    ("parser", "text", "expected"),
    [
        ("query", "00000000:3B:00.0, 8.1.5\n00000000:3C:00.0, ²\n00000000:3D:00.0, 8.6", {"0000:3d:00.0": 8.6}),
        ("mig tables", MIG_TABLES.replace("19", "9" * 5000).replace("13", "9" * 5000), ({}, [])),
        ("one-line sources", "deb http://a\ndeb http://b sid main", ([("http://b", "sid", ("main",), "")], [])),
        ("one-line sources", "deb cdrom:[Debian 12]/ sid main", ([("cdrom:[Debian 12]", "sid", ("main",), "")], [])),
        ("deb822 sources", "Enabled: Off\n" + DEB822, ([], [])),
        ("toml handlers", TOML.replace("# note", '# or "nvidia"'), HANDLERS),
        ("toml handlers", TOML + "a = 1 # see [x.runtimes.nvidia]\n", HANDLERS),
        ("toml handlers", TOML + "enable_cdi = false# off\n", {**HANDLERS, "cdi": False}),
        ("daemon.json", '\ufeff{"runtimes": null}', {"handlers": [], "default": None, "cdi": None}),
    ],
    ids=lambda value: ascii(value)[-24:],
)
def test_an_odd_file_is_read_for_what_it_says(read, parser, text, expected):
    assert read(parser, text) == expected


@pytest.mark.parametrize(
    ("parser", "padding"),
    [
        ("kernel log", "NVRM: Xid (PCI:0000:3b:00 " * 40_000),
        ("one-line sources", "\n" * 200_000 + "x"),
        ("toml handlers", "x" + "\n" * 200_000 + "x"),
        ("toml imports", "x" + "\n" * 200_000 + "x"),
        ("environment", "CUDA_HOME=x\n" + "CUDA_HOME=$CUDA_HOME$CUDA_HOME\n" * 60),
    ],
    ids=lambda value: value[:16].strip(),
)
def test_padding_that_would_blow_up_a_careless_parser_changes_nothing(read, parser, padding):
    sample = KERNEL_LOG.partition("\n")[2] if parser == "kernel log" else PARSERS[parser][1]
    assert read(parser, f"{padding}\n{sample}") == read(parser, sample)


@pytest.mark.parametrize(
    ("parser", "text", "cause"),
    [
        ("report", REPORT.encode("utf-16").decode(errors="surrogateescape"), "in UTF-8"),
        ("toml edit", TOML.replace('["zfs"]', "1"), "disabled_plugins must be a list"),
        ("toml edit", TOML.replace('"runc" #', "[] #"), "default_runtime_name must be text"),
        ("toml edit", TOML.replace("= 2", "= 0x" + "f" * 5000), "not valid TOML"),
        ("toml edit", "a." * 40 + "a = 1", "32 levels"),
        ("toml edit", "a." * 400_000 + "a = 1", "32 levels"),
        ("daemon.json", '{"runtimes": 1}', "not a JSON object"),
        ("daemon.json", "[" * 100_000, "not a JSON object"),
        ("join command", "timed out", "gave no join command"),
    ],
    ids=lambda value: ascii(value)[:24],
)
def test_a_bad_file_is_refused_with_its_cause(read, parser, text, cause):
    with pytest.raises(GpuError, match=cause):
        read(parser, text)


def test_a_key_is_gone_only_if_its_file_is(read, tmp_path):
    key = saved("", tmp_path / "key.gpg")
    assert read("deb822 sources", DEB822.replace("/k.gpg", f"{key} 0123ABCD"))[1] == []
    assert "which is gone" in read("deb822 sources", DEB822.replace("/k.gpg", "/" + "k" * 5000))[1][0]


def test_a_config_with_a_byte_order_mark_can_be_edited_and_restored(read):
    assert read("toml edit", "\ufeff" + TOML) == read("toml edit", TOML)
    assert tomllib.loads(for_kubernetes("\ufeff" + TOML, True, "pause", {}))["version"] == 2


def test_a_null_among_containerd_s_settings_is_named():
    with pytest.raises(GpuError, match="kubeadm_cluster_containerd_settings"):
        for_kubernetes(TOML, True, "pause", {"a": [None]})


def test_only_the_version_at_the_top_is_the_config_s():
    assert config_version("[plugins.a]\nversion = 3") is None


def test_an_answer_that_is_cut_short_is_named(monkeypatch):
    answer = b'\x12\x11\x0a\x06config\x12\x07{"a":1}'
    monkeypatch.setattr(cri, "_call", lambda *_arguments: answer)
    assert cri.live_config("unused") == {"a": 1}
    for length in range(len(answer)):
        monkeypatch.setattr(cri, "_call", lambda *_arguments, length=length: answer[:length])
        with pytest.raises(GpuError, match="containerd on unused"):
            cri.live_config("unused")


def test_a_docker_that_answers_with_an_error_is_named(monkeypatch):
    monkeypatch.setattr(Docker, "_get", lambda *_arguments: '{"message": "starting"}')
    with pytest.raises(GpuError, match="lists no runtimes"):
        Docker().live()
