"""Drives headless Chromium through the DevTools protocol, over a pair of pipes."""

import base64
import json
import os
import select
import subprocess

PROGRAM = "chromium-headless-shell"
PATIENCE_SECONDS = 120


class Chromium:
    """One tab. `complaints` has its exceptions and the policy's refusals, and `requests` all that it has asked for."""

    def __init__(self, profile):
        # It reads descriptor 3 and writes 4. Its own sandbox cannot start as root or in most containers.
        command = [PROGRAM, "--remote-debugging-pipe", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage"]
        # It is kept from the network, and below from the machine's buses.
        command += ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
        # So that a sandboxed frame's events come from the tab too.
        command += ["--disable-features=IsolateSandboxedIframes", f"--user-data-dir={profile}", "about:blank"]
        self._process = subprocess.Popen(
            ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >&2', "sh", *command],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**os.environ, "DBUS_SYSTEM_BUS_ADDRESS": "disabled:", "DBUS_SESSION_BUS_ADDRESS": "disabled:"},
        )
        self._received, self._last_id, self._session = b"", 0, {}
        self.complaints, self.requests, self.contexts = [], [], []
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", **target, flatten=True)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")

    def close(self):
        """It exits when its pipe closes."""
        self._process.communicate(timeout=PATIENCE_SECONDS)

    def _receive(self):
        pipe = self._process.stdout.fileno()
        while b"\0" not in self._received:
            assert select.select([pipe], [], [], PATIENCE_SECONDS)[0], "Chromium does not answer"
            more = os.read(pipe, 1 << 20)
            assert more, "Chromium has exited"
            self._received += more
        text, _, self._received = self._received.partition(b"\0")
        message = json.loads(text)
        match message:
            case {"method": "Runtime.exceptionThrown" | "Log.entryAdded", "params": complaint}:
                self.complaints.append(complaint)
            case {"method": "Network.requestWillBeSent", "params": {"request": {"url": url}}}:
                self.requests.append(url)
            case {"method": "Runtime.executionContextCreated", "params": {"context": {"id": context}}}:
                self.contexts.append(context)
            case {"method": "Page.loadEventFired"}:
                self._has_loaded = True
        return message

    def call(self, method, **params):
        self._last_id += 1
        request = {"id": self._last_id, "method": method, "params": params, **self._session}
        self._process.stdin.write(json.dumps(request).encode() + b"\0")
        self._process.stdin.flush()
        while (reply := self._receive()).get("id") != self._last_id:
            pass
        assert "error" not in reply, reply
        return reply["result"]

    def open(self, file, width=1280, scheme="light"):
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=900, deviceScaleFactor=1, mobile=False)
        self.call("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": scheme}])
        self.complaints, self.requests, self._has_loaded = [], [], False
        self.call("Page.navigate", url=file.as_uri())
        while not self._has_loaded:
            self._receive()
        self.settle()

    def evaluate(self, expression):
        """In the innermost frame."""
        options = {"contextId": self.contexts[-1], "returnByValue": True, "awaitPromise": True}
        reply = self.call("Runtime.evaluate", expression=expression, **options)
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def settle(self):
        self.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")

    def texts(self, selector):
        found = f"[...document.querySelectorAll({selector!r})]"
        return self.evaluate(f"{found}.map(one => one.innerText ?? one.textContent)")

    def text(self, selector):
        (only,) = self.texts(selector)
        return only

    def box(self, selector, containing=""):
        """Of the first element that has the text, after scrolling to it."""
        return self.evaluate(f"""{{
            const all = [...document.querySelectorAll({selector!r})];
            const one = all.find(one => one.textContent.includes({containing!r}));
            one.scrollIntoView({{block: "nearest"}});
            one.getBoundingClientRect().toJSON();
        }}""")

    def mouse(self, action, box, across=0.5):
        """`action` is "Moved", "Pressed" or "Released"."""
        where = {"x": box["x"] + across * box["width"], "y": box["y"] + box["height"] / 2}
        button = {} if action == "Moved" else {"button": "left", "clickCount": 1}
        self.call("Input.dispatchMouseEvent", type=f"mouse{action}", **where, **button)
        self.settle()

    def drag(self, box, start, end):
        for action, across in (("Moved", start), ("Pressed", start), ("Moved", end), ("Released", end)):
            self.mouse(action, box, across)

    def click(self, selector, containing=""):
        self.drag(self.box(selector, containing), 0.5, 0.5)

    def screenshot(self, file):
        """Of the whole page, for a person to look at."""
        size = self.call("Page.getLayoutMetrics")["cssContentSize"]
        picture = self.call("Page.captureScreenshot", captureBeyondViewport=True, clip={**size, "scale": 1})
        file.write_bytes(base64.b64decode(picture["data"]))
