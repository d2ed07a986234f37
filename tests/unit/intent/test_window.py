"""gpu_roll_until, as people type it."""

import time
from datetime import UTC, datetime

import pytest
from ansible_collections.gpufleet.cluster.plugins.module_utils._base.errors import GpuError
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._intent.window import read_window, time_words
from support.cases import intent

EVENING = datetime(2027, 3, 27, 21, tzinfo=UTC).timestamp()  # Europe's clocks go forward that night


@pytest.fixture(autouse=True)
def in_berlin(monkeypatch):
    monkeypatch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
    time.tzset()
    yield
    monkeypatch.undo()
    time.tzset()


@pytest.mark.parametrize(
    ("typed", "in_utc"),
    [
        *(
            (typed, "28 03:00")
            for typed in ("05:00", "5:00", " 5am\r\n", "5 A.M.", "05:00:00", "5:00 cest", "05:00 CET")
        ),
        *((typed, "28 05:00") for typed in ("05:00 UTC", "5am utc", "05:00Z", "2027-03-28T05:00:00.000Z")),
        *((typed, "28 03:00") for typed in ("2027-03-28 05:00", "2027-03-28 05:00:00+02:00", "5:00 europe/berlin")),
        *((typed, "27 23:00") for typed in ("00:00", "24:00", "12am")),
        ("11:30 pm", "27 22:30"),
        ("22:00", "28 20:00"),
        ("18:00 America/New_York", "27 22:00"),
        ("05:00 +0530", "27 23:30"),
        ("05:00 UTC-8", "28 13:00"),
        ("2027-03-01 05:00", "01 04:00"),
    ],
)
def test_a_time_of_day_is_its_next_occurrence_in_its_zone(typed, in_utc):
    assert f"{datetime.fromtimestamp(read_window(typed, EVENING).end, UTC):%d %H:%M}" == in_utc


@pytest.mark.parametrize(
    ("typed", "words"),
    [
        ("05:00", "Sun 2027-03-28 05:00 CEST, the controller's time zone"),
        ("05:00 Asia/Tokyo", "Mon 2027-03-29 05:00 JST (Asia/Tokyo)"),
        ("05:00Z", "Sun 2027-03-28 05:00 UTC"),
    ],
)
def test_it_is_told_with_the_zone_that_was_used(typed, words):
    window = read_window(typed, EVENING)
    assert time_words(window.end, window) == words


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        (1050, "as YAML reads 17:30 without quotes"),
        *((typed, "no time of day") for typed in ("5", "0500", "25:00", "13pm", "05:61", "2027-03-28", "soon", True)),
        ("2027-02-30 05:00", "no time of day"),
        *((f"05:00 {zone}", "time zone") for zone in ("IST", "EST", "Mars/Base", "+99", "/etc/passwd")),
    ],
)
def test_what_is_not_clear_is_refused_with_the_cause(typed, cause):
    with pytest.raises(GpuError, match=f"gpu_roll_until.*{cause}"):
        intent(gpu_roll_until=typed)
