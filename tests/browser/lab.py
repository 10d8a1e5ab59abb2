"""Drives real JupyterLab in headless Chromium, for the browser tests and the benchmarks."""

import contextlib
import json
import os
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path

import nbformat
from playwright.sync_api import sync_playwright

BROWSER_NAMES = ("chromium", "chromium-browser", "google-chrome")
BROWSER_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
SETTINGS = {
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    "notebook-extension/tracker": {"windowingMode": "none", "kernelShutdown": True},
}


def find_browser():
    found = (shutil.which(name) for name in BROWSER_NAMES)
    return os.environ.get("PLRNN_WIDGETS_BROWSER") or next(filter(None, found), None)


@contextlib.contextmanager
def jupyterlab(launcher=()):
    """A `Lab`: a server on loopback in a temporary folder, and a browser."""
    with tempfile.TemporaryDirectory() as temporary, socket.socket() as probe:
        folder, token = Path(temporary), secrets.token_hex()
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
        probe.close()
        for name, values in SETTINGS.items():
            path = folder / f".settings/@jupyterlab/{name}.jupyterlab-settings"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(json.dumps(values))
        options = {
            "ServerApp.ip": "127.0.0.1",
            "ServerApp.port": port,
            "ServerApp.root_dir": folder,
            "IdentityProvider.token": token,
            "LabApp.user_settings_dir": folder / ".settings",
            "LabApp.workspaces_dir": folder / ".workspaces",
            "LabApp.expose_app_in_browser": True,
            "LabApp.extension_manager": "readonly",
        }
        command = [*launcher, sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root"]
        command += [f"--{name}={value}" for name, value in options.items()]
        server = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        try:
            url = f"http://127.0.0.1:{port}"
            _wait_for(f"{url}/api/status?token={token}")
            with sync_playwright() as playwright:
                browser = playwright.chromium.launch(
                    executable_path=find_browser(), args=BROWSER_FLAGS
                )
                yield Lab(browser, url, token, folder)
                browser.close()
        finally:
            server.terminate()
            server.wait()


def _wait_for(url):
    for _ in range(600):
        with contextlib.suppress(OSError), urllib.request.urlopen(url):
            return
        time.sleep(0.2)
    raise TimeoutError("JupyterLab did not start")


class Lab:
    """One page of JupyterLab. `errors` collects what its console reports."""

    def __init__(self, browser, url, token, folder):
        self.folder, self.errors, self._opened = folder, [], 0
        self.page = page = browser.new_page(viewport={"width": 1366, "height": 768})
        page.set_default_timeout(90_000)
        page.goto(f"{url}/lab?token={token}")
        page.wait_for_function("window.jupyterapp?.restored.then(() => true)")
        page.wait_for_selector(".jp-Launcher")
        self.command("application:toggle-left-area")
        page.on("console", lambda m: m.type == "error" and self.errors.append(m.text))
        page.on("pageerror", lambda error: self.errors.append(error.stack or str(error)))

    def command(self, name, **arguments):
        script = "async ([name, args]) => { await jupyterapp.commands.execute(name, args) }"
        self.page.evaluate(script, [name, arguments])

    def _notebook(self, script, argument=None):
        body = f"async arg => {{ const panel = jupyterapp.shell.currentWidget; {script} }}"
        return self.page.evaluate(body, argument)

    def open(self, *cells, notebook=None, hide_code=True):
        """Run these cells, or a copy of the file `notebook`, in a new kernel."""
        if self._opened:
            self._notebook("await panel.sessionContext.shutdown(); panel.dispose()")
        self._opened += 1
        content = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(c) for c in cells])
        content = nbformat.read(notebook, 4) if notebook else content
        content.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
        self.path = self.folder / f"notebook{self._opened}.ipynb"
        nbformat.write(content, self.path)
        self.errors.clear()
        self.command("docmanager:open", path=self.path.name)
        self.page.wait_for_function(
            "jupyterapp.shell.currentWidget.sessionContext?.session?.kernel?.status == 'idle'"
        )
        self.command("notebook:run-all-cells")
        if hide_code and not notebook:
            self.command("notebook:hide-all-cell-code")
        self.settle()

    def python(self, code):
        """Run code in the notebook's kernel, and return what it prints."""
        reply = self._notebook(
            """let text = "";
            const kernel = panel.sessionContext.session.kernel;
            const future = kernel.requestExecute({code: arg, store_history: false});
            future.onIOPub = message => { text += message.content.text ?? "" };
            return {content: (await future.done).content, text}""",
            code,
        )
        assert reply["content"]["status"] == "ok", "\n".join(reply["content"]["traceback"])
        return reply["text"].strip()

    def settle(self):
        """Wait until the kernel has answered and no widget shows its busy sign."""
        for _ in range(2):
            self.page.wait_for_timeout(150)
            self.python("pass")
            self.page.wait_for_function("!document.querySelector('.pw-spinner')", polling=100)
        self.page.wait_for_timeout(150)

    def problems(self):
        """Console errors, errors shown in widgets, and tracebacks or warnings under cells."""
        shown = ".pw-error, [data-mime-type='application/vnd.jupyter.stderr']"
        return list(dict.fromkeys(self.errors)) + self.page.locator(shown).all_inner_texts()

    def set_dark(self, dark=True):
        self.command("apputils:change-theme", theme=f"JupyterLab {'Dark' if dark else 'Light'}")
        self.page.wait_for_function(
            f"document.body.dataset.jpThemeLight == '{not dark}'.toLowerCase()"
        )
        self.page.wait_for_selector("#jupyterlab-splash", state="detached")

    def view(self, title, index=0):
        """The widget with this title."""
        header = f"> .pw-header > .pw-title:has-text('{title}')"
        return self.page.locator(f".pw-view:has({header})").nth(index)

    def spot(self, view, u, v, plot=0):
        """The pixel at fractions (u, v) of a plot, from its lower left."""
        area = view.locator(".plotarea_background").nth(plot)
        area.scroll_into_view_if_needed()
        box = area.bounding_box()
        return box["x"] + u * box["width"], box["y"] + (1 - v) * box["height"]

    def centre(self, locator):
        locator.scroll_into_view_if_needed()
        box = locator.bounding_box()
        return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2

    def slider(self, description):
        """The pixel of a slider's knob."""
        slider = self.page.locator(f".widget-slider:has(> label:text-is('{description}'))")
        return self.centre(slider.first.locator(".noUi-handle").first)

    def handle(self, view, index=0):
        """The pixel of a draggable marker."""
        return self.centre(view.locator(".object_grp path[style*='stroke-width: 2.5']").nth(index))

    def click(self, pixel):
        self.page.mouse.click(*pixel)
        self.settle()

    def drag(self, start, dx, dy=0, steps=8):
        self.page.mouse.move(*start)
        self.page.mouse.down()
        self.page.mouse.move(start[0] + dx, start[1] + dy, steps=steps)
        self.page.mouse.up()
        self.settle()
