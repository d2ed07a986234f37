"""A page in Chromium, driven through the DevTools protocol on a pipe."""

import base64
import json
import os
import subprocess
import tempfile
from contextlib import contextmanager

from lab.process import wait_until
from support.programs import chromium

PHONE = 320  # the width of the narrowest
FLAGS = (
    "--disable-gpu",
    "--disable-background-networking",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--hide-scrollbars",
)


class Browser:
    def __init__(self, process):
        self.process, self.calls, self.session, self.events = process, 0, {}, []
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Network", "Log", "Runtime"):
            self.call(f"{domain}.enable")

    def call(self, method, **params):
        self.calls += 1
        request = {"id": self.calls, "method": method, "params": params, **self.session}
        self.process.stdin.write(json.dumps(request).encode() + b"\0")
        self.process.stdin.flush()
        while (message := self._receive()).get("id") != self.calls:
            self.events.append(message)
        assert "error" not in message, message
        return message["result"]

    def open(self, path, width=1300, height=900):
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=1, mobile=False)
        self.events.clear()
        self.call("Page.navigate", url=path.as_uri())
        self._wait_for(path.as_uri())

    def back(self):
        history = self.call("Page.getNavigationHistory")
        entry = history["entries"][history["currentIndex"] - 1]
        self.call("Page.navigateToHistoryEntry", entryId=entry["id"])
        self._wait_for(entry["url"])

    def _wait_for(self, url):
        loaded = f"location.href == {json.dumps(url)} && document.readyState == 'complete'"
        wait_until(lambda: self.evaluate(loaded), "the page to load")
        self.settle()

    def settle(self):
        """Nodes are laid out only as they come into view, which takes a few frames."""
        for _frame in range(6):
            self.call("Runtime.evaluate", expression="new Promise(requestAnimationFrame)", awaitPromise=True)

    def evaluate(self, expression):
        answer = self.call("Runtime.evaluate", expression=expression, returnByValue=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def each(self, selector, expression="e.textContent.trim().replace(/\\s+/g, ' ')"):
        return self.evaluate(f"[...document.querySelectorAll({json.dumps(selector)})].map(e => {expression})")

    def type(self, selector, text):
        """In place of what the field holds."""
        self.each(selector, "(e.focus(), e.select())")
        self.call("Input.insertText", text=text)

    def choose(self, selector, label):
        option = f"[...e.options].find(option => option.text == {json.dumps(label)})"
        self.each(selector, f"(e.value = {option}.value, e.dispatchEvent(new Event('input')))")

    def shift_tab(self):
        for kind in ("rawKeyDown", "keyUp"):
            self.call("Input.dispatchKeyEvent", type=kind, key="Tab", windowsVirtualKeyCode=9, modifiers=8)

    def is_in_view(self, selector):
        """Whether the element's first line is in the window, with nothing over it."""
        self.settle()
        corner = "e.getBoundingClientRect().left + 4, e.getBoundingClientRect().top + 6"
        (is_seen,) = self.each(selector, f"e.contains(document.elementFromPoint({corner}))")
        return is_seen

    def seen(self, *methods):
        return [event["params"] for event in self.events if event.get("method") in methods]

    def screenshot(self):
        return base64.b64decode(self.call("Page.captureScreenshot")["data"])

    def _receive(self):
        message = bytearray()
        while (byte := self.process.stdout.read(1)) != b"\0":
            assert byte, "Chromium has exited"
            message += byte
        return json.loads(message)


@contextmanager
def started():
    as_root = ["--no-sandbox"] if os.geteuid() == 0 else []
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        command = [chromium(), "--remote-debugging-pipe", f"--user-data-dir={profile}", *FLAGS, *as_root]
        # It speaks on descriptors 3 and 4, and exits when they close.
        piped = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >&2', "sh", *command]
        with subprocess.Popen(piped, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
            yield Browser(process)
