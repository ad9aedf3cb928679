"""Reads and drives the full-screen view through textual's pilot."""

import anyio

from tests.support.shell import PATIENCE


async def until(pilot, condition):
    with anyio.move_on_after(PATIENCE):
        while not (met := condition()):
            await pilot.pause(0.05)
    assert met, screen_text(pilot.app)


async def shown(pilot, text):
    await until(pilot, lambda: text in screen_text(pilot.app))


async def respond(pilot, key, *reply):
    """Open a prompt and answer it. On a busy machine `press` alone would type too soon."""
    app = pilot.app
    await until(pilot, lambda: key in app.active_bindings)
    await pilot.press(key)
    await shown(pilot, "Escape cancels.")
    await until(pilot, lambda: all(each.has_focus for each in app.screen.query("Input")))
    await pilot.press(*reply)
    await until(pilot, lambda: not app.screen.is_modal)


def screen_text(app):
    return "\n".join(strip.text for strip in app.screen._compositor.render_strips())
