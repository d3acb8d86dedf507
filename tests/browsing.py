"""The review page in headless Chromium."""

from base64 import b64encode
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

_OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@contextmanager
def chromium(path):
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=path, args=_OFFLINE) as browser,
    ):
        yield browser


def console_errors(page):
    """A list that grows with each uncaught error, failed request and breach of the policy."""
    errors = []
    page.on("pageerror", lambda error: errors.append(str(error)))
    page.on("console", lambda line: errors.append(line.text) if line.type == "error" else None)
    return errors


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def give_key(page, key):
    page.get_by_label("API key").fill(key)
    button(page, "Continue").click()


def drop(element, file):
    script = """(element, [name, base64]) => {
        const bytes = Uint8Array.from(atob(base64), (byte) => byte.charCodeAt(0));
        const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File([bytes], name));
        element.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true}));
    }"""
    element.evaluate(script, [file.name, b64encode(file.read_bytes()).decode()])


def drag(page, element, start, end):
    """From one point to another, each in shares of the element's width and height."""
    element.scroll_into_view_if_needed()
    box = element.bounding_box()
    for (x, y), press in ((start, page.mouse.down), (end, page.mouse.up)):
        page.mouse.move(box["x"] + x * box["width"], box["y"] + y * box["height"])
        press()
