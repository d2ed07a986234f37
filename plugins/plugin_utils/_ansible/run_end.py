"""Tidying up when ansible-playbook exits: a run's claim ends, and a node left in mid-change says why, as does its log.

No task can do this. Ansible runs no later play once all hosts of a batch have gone, nor anything after a signal. The
main process imports every action before it forks, and so sets this up.
"""

from __future__ import annotations

import atexit
import multiprocessing
import os
import signal
import threading
import time
from types import FrameType

from ansible.utils.display import Display

from ...module_utils._base.errors import GpuError
from .._intent.settings import read_settings
from .._run.context import Context
from .._run.run import Run
from .action import RUNS, RUNS_OF_HOOKS


def end_with_parent() -> None:
    """A task leads its own session, and would go on waiting and evicting for a run that was killed."""
    if parent := multiprocessing.parent_process():

        def watch() -> None:
            while os.getppid() == parent.pid:
                time.sleep(0.2)
            os._exit(1)

        threading.Thread(target=watch, daemon=True).start()


def _interrupt(_number: int, _frame: FrameType | None) -> None:
    """Only after Ctrl-C does Ansible stop its tasks, remove its temporary files and run the hook below."""
    signal.raise_signal(signal.SIGINT)


def _tidy_up() -> None:
    warnings: list[str] = []
    for run in Run.all_in(RUNS) + Run.all_in(RUNS_OF_HOOKS):
        settings = read_settings((run.recall("claim") or {}).get)
        context = Context(run, settings, lambda _lines: None, warnings.append)
        try:
            warnings += context.tidy_up()
        except GpuError as error:
            warnings.append(f"The run could not tidy up. The next run of the playbook will. {error}")
        context.journal.cut_off("the run ended in the middle of this change")
    if unused := [run.recall("unused") or {} for run in Run.all_in(RUNS)]:
        warnings += [warning for name, warning in unused[0].items() if all(name in others for others in unused)]
    for warning in warnings:  # last, since the terminal may be gone
        Display().warning(warning)


if multiprocessing.parent_process() is None and threading.current_thread() is threading.main_thread():
    atexit.register(_tidy_up)
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, _interrupt)
