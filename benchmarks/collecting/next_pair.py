"""How soon the next pair is on screen after an answer, in Chromium, on a link with 300 ms of delay."""

from playwright.sync_api import sync_playwright

from tests.conftest import chromium
from tests.page.driving import agree

THINKING_MS = 500
# From the key press to the frame after the one in which both new photos were drawn.
STOPWATCH = """
    window.waits = [];
    addEventListener("keydown", (event) => {
        const before = document.querySelector("#left img");
        const look = () => {
            const images = [...document.querySelectorAll(".pair img")];
            const shown = images.length == 2 && images[0] != before && images.every((image) => image.naturalWidth);
            requestAnimationFrame(shown ? () => waits.push(performance.now() - event.timeStamp) : look);
        };
        requestAnimationFrame(look);
    }, true);
"""


def waits_ms(link, answers=30):
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium()).new_page()
        page.add_init_script(STOPWATCH)
        network = page.context.new_cdp_session(page)
        network.send("Network.enable")
        slow = {"offline": False, "latency": 300, "downloadThroughput": -1, "uploadThroughput": -1}
        network.send("Network.emulateNetworkConditions", slow)
        page.goto(link)
        agree(page)
        page.locator('#left[aria-disabled="false"]').wait_for()
        for _ in range(answers):
            page.wait_for_timeout(THINKING_MS)
            page.keyboard.press("ArrowLeft")
        page.wait_for_function("(answers) => waits.length == answers", arg=answers)
        return page.evaluate("waits")
