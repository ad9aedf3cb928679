"""Real VS Code with the packaged extension: code-server, in Chromium, driven by Playwright."""

import contextlib
import json
import os
import re
import signal
import subprocess
import sysconfig
from pathlib import Path
from urllib.parse import quote

from playwright.sync_api import expect

from tests.support.browser import chromium, need_from_npm
from tests.support.decisions import write_files
from tests.support.programs import need
from tests.support.shell import Shell, eventually

_MACHINE = "Machine/settings.json"
_TIMEOUT_MS = 90_000
_SERVER = [
    "--bind-addr",
    "127.0.0.1:0",
    "--auth",
    "none",
    "--disable-telemetry",
    "--disable-update-check",
    "--disable-proxy",
    "--disable-getting-started-override",
]
_SETTINGS = {
    "workbench.startupEditor": "none",
    "workbench.secondarySideBar.defaultVisibility": "hidden",
    "workbench.welcomePage.walkthroughs.openOnInstall": False,
    "workbench.quickOpen.closeOnFocusLost": False,  # Or an editor that is loading closes it.
    "workbench.reduceMotion": "on",
    "workbench.tips.enabled": False,
    "chat.disableAIFeatures": True,
    "files.autoSave": "off",
    "editor.minimap.enabled": False,
    "editor.quickSuggestions": {"other": "off"},
    "extensions.ignoreRecommendations": True,
    "security.workspace.trust.startupPrompt": "never",
    "comments.openView": "never",
    "git.enabled": False,
    "remote.autoForwardPorts": False,
}


class Window:
    """A VS Code window, with the actions that a user takes in it."""

    def __init__(self, page, origin, settings):
        self.page = page
        self._origin = origin
        self._settings = settings

    def visit(self, folder):
        self.page.goto(f"{self._origin}?folder={quote(str(folder))}")
        self.page.locator(".monaco-workbench .explorer-folders-view, .pane-body").first.wait_for()

    def reload(self):
        """Unlike the browser's reload, this waits until the window's state is stored."""
        with self.page.expect_navigation():
            self.command("Developer: Reload Window")

    def configure(self, settings):
        self._settings.write_text(json.dumps(settings))

    def open(self, path, line=1):
        """Returns once keys would go to that line, though the file may have been open before."""
        self._pick(f"{path}:{line}", Path(path).name)
        self.is_at(path, line)
        expect(self.text.locator(".monaco-editor.focused")).to_be_visible()

    def is_at(self, path, line):
        tab = self.page.locator(".editor-group-container.active .tab.active")
        expect(tab).to_contain_text(Path(path).name)
        expect(self.page.locator(".statusbar")).to_contain_text(f"Ln {line},")

    def command(self, name):
        self._pick(f">{name}", name)

    def enter(self, title, text):
        expect(self.page.locator(".quick-input-title")).to_have_text(title)
        self.page.locator(".quick-input-box input").fill(text)
        self.page.keyboard.press("Enter")

    def word(self, text):
        """The smallest piece of the active editor that has this text."""
        pieces = self.page.locator(".editor-group-container.active .view-line > span > span")
        return pieces.filter(has_text=re.compile(re.escape(text))).first

    def point_at(self, text):
        """By position, since the editor redraws a line as the pointer reaches it."""
        box = eventually(self.word(text).bounding_box)
        self.page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2, steps=2)

    def control_click(self, text):
        self.point_at(text)
        self.page.keyboard.down("Control")
        self.page.locator(".goto-definition-link, .detected-link-active").first.wait_for()
        self.page.mouse.down()
        self.page.mouse.up()
        self.page.keyboard.up("Control")

    def lens(self, title):
        return self.page.locator(".codelens-decoration a").filter(has_text=title, visible=True)

    def is_right_above(self, title, text):
        """Whether the lens has settled. Until then, the lines below it move under the pointer."""
        lens, word = self.lens(title).bounding_box(), self.word(text).bounding_box()
        return lens and word and 0 < word["y"] - lens["y"] < 1.5 * word["height"]

    def row(self, name):
        return self.page.locator(".part.sidebar").get_by_role("treeitem", name=name)

    def show_tasks(self):
        """From the status bar. It returns once the focus has moved there."""
        self.status.click()
        expect(self.page.locator(".part.sidebar:focus-within")).to_contain_text("Tasks")

    def expand(self, view):
        self.page.locator(".part.sidebar .pane-header").filter(has_text=view).click()

    def choice(self, label):
        return self.page.locator(".quick-input-list .monaco-list-row").filter(has_text=label)

    def toast(self, text):
        return self.page.locator(".notification-toast").filter(has_text=text)

    def thread(self, text):
        return self.page.locator(".review-widget").filter(has_text=text, visible=True)

    def comment(self, words, text):
        """Starts a comment on the last line of the diff that has these words."""
        line = self.text.locator(".view-line").filter(has_text=words).last
        editor = line.locator("xpath=ancestor::*[@role='code'][1]")
        gutter = eventually(editor.locator(".comment-range-glyph").first.bounding_box)
        self.page.mouse.click(gutter["x"] + 2, line.bounding_box()["y"] + 8)
        expect(editor.locator(".comment-form .monaco-editor.focused")).to_be_visible()
        self.page.keyboard.type(text)

    def edit_comment(self, text, addition):
        thread = self.thread(text)
        thread.locator(".comment-body").first.hover()
        thread.get_by_label("Edit Comment").click()
        expect(thread.locator(".monaco-editor.focused")).to_be_visible()
        self.page.keyboard.press("End")
        self.page.keyboard.type(addition)
        thread.get_by_text("Save").click()
        expect(thread.locator(".comment-body").first).to_have_text(text + addition)
        expect(thread.locator(".edit-container")).to_have_count(0)

    def quick_fix(self, title):
        """At the cursor. The menu ignores a click that comes without a movement of the pointer."""
        rows = self.page.locator(".action-widget .monaco-list-row")
        self._retry_until_visible(
            lambda: self.page.keyboard.press("Control+."), rows.filter(has_text=title)
        )
        while title not in rows.and_(self.page.locator(".focused")).inner_text():
            self.page.keyboard.press("ArrowDown")
        self.page.keyboard.press("Enter")

    @property
    def dialog(self):
        return self.page.locator(".monaco-dialog-box")

    @property
    def hover(self):
        return self.page.locator(".monaco-hover").filter(visible=True)

    @property
    def status(self):
        return self.page.locator(".statusbar-item").filter(has_text=re.compile(r"Coase \w+:"))

    @property
    def text(self):
        return self.page.locator(".editor-group-container.active .editor-instance")

    @property
    def webview(self):
        """The content of the overview or transcript that is in view."""
        outer = self.page.locator("iframe.webview.ready").filter(visible=True).last
        return outer.content_frame.frame_locator("#active-frame").locator("body")

    def _pick(self, typed, shown):
        box = self.page.locator(".quick-input-box input")
        row = self.choice(shown).first

        def search():
            if not box.is_visible():
                self._retry_until_visible(lambda: self.page.keyboard.press("Control+P"), box)
            box.fill("")
            box.fill(typed)

        self._retry_until_visible(search, row)
        row.click()

    def _retry_until_visible(self, act, result):
        """While a window is busy a key may be lost, or a list be closed or incomplete."""

        def worked():
            act()
            with contextlib.suppress(AssertionError):
                expect(result).to_be_visible(timeout=4000)
                return True

        eventually(worked)


def press(within, name):
    within.get_by_role("button", name=name, exact=True).click()


@contextlib.contextmanager
def vscode(home, *, trusting=True, **view):
    """Open VS Code. Without `trusting`, a folder is restricted until the user trusts it."""
    prefix = Path(need("code-server")).resolve()
    package = need_from_npm("coase.vsix", "npm run package")
    write_files(home / "data", {"User/settings.json": json.dumps(_SETTINGS), _MACHINE: "{}"})
    expect.set_options(timeout=_TIMEOUT_MS)
    with _code_server(prefix, package, home, trusting) as origin, chromium() as browser:
        page = browser.new_page(**{"viewport": {"width": 1280, "height": 760}} | view)
        page.set_default_timeout(_TIMEOUT_MS)
        yield Window(page, origin, home / "data" / _MACHINE)


@contextlib.contextmanager
def _code_server(program, package, home, trusting):
    """Start it on its own Node.js. Under an older one, extensions silently never start."""
    prefix = next(each for each in program.parents if (each / "share/code-server").is_dir())
    command = [
        *(prefix / "bin/node", prefix / "share/code-server/out/node/entry.js"),
        *("--user-data-dir", home / "data", "--extensions-dir", home / "extensions"),
    ]
    environ = Shell(home, home).environ | {
        "PATH": sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"],
        "XDG_DATA_HOME": str(home / "share"),
        "EXTENSIONS_GALLERY": "{}",
        "VSCODE_CLI": "1",  # Or it takes PATH from a login shell.
    }
    log = home / "code-server.log"
    with log.open("w") as output:
        options = {"env": environ, "stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
        subprocess.run([*command, "--install-extension", package], check=True, **options)
        command += _SERVER + ["--disable-workspace-trust"] * trusting
        with subprocess.Popen(command, start_new_session=True, **options) as server:
            try:
                yield eventually(lambda: re.search(r"http://127\.0\.0\.1:\d+/", log.read_text()))[0]
            finally:
                os.killpg(server.pid, signal.SIGKILL)
