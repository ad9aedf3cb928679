"""Which program the extension runs, and when. This needs workspace trust on."""

import pytest
from playwright.sync_api import expect

from tests.support.decisions import write_files
from tests.support.vscode import press, vscode

pytestmark = [pytest.mark.xdist_group("vscode"), pytest.mark.timeout(600)]


def test_a_workspaces_own_coase_is_run_only_once_trusted_and_its_version_is_checked(tmp_path):
    root, ran = tmp_path / "project", tmp_path / "ran"
    other_version = f"#!/bin/sh\ntouch '{ran}'\necho coase 99.0.0\n"
    write_files(root, {"SPEC.md": "# A wish\n\nBe kind.\n", ".venv/bin/coase": other_version})
    (root / ".venv/bin/coase").chmod(0o755)
    with vscode(tmp_path / "editor", trusting=False) as window:
        page = window.page
        window.visit(root)
        window.open("SPEC.md")
        window.command("Workspaces: Manage Workspace Trust")
        expect(page.locator(".workspace-trust-editor")).to_contain_text("disabled")
        assert not ran.exists()

        press(page.locator(".workspace-trust-editor"), "Trust")
        expect(page.locator(".workspace-trust-editor")).to_contain_text("You trust this folder")
        window.open("SPEC.md")

        # It is of another release, so the one on PATH is used.
        expect(window.lens("Run swarm on this section")).to_have_count(1)
        assert ran.exists()
        window.configure({"coase.path": str(root / ".venv/bin/coase")})
        expect(window.toast("is Coase 99.0.0, and this extension needs")).to_be_visible()
