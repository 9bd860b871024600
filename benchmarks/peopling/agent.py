"""An agent that drives the real page in Chromium, hides that it does, and sees only stills."""

import asyncio
import io
import shutil
from base64 import b64decode

import numpy as np
from PIL import Image
from playwright.async_api import async_playwright

from studies.participation import motion
from studies.participation.tokens import read_ticket
from tests.conftest import chromium

AT_ONCE = 17
SECONDS_BETWEEN_STILLS = 0.3  # Far quicker than any agent that asks a model about each one.
ORDINARY_BROWSER = "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0 Safari/537.36"
# Playwright's own waiting costs more of the processor than the task does.
FOCUS_WHEN_READY = """async (selector) => {
    for (;;) {
        const control = document.querySelector(selector);
        if (control.checkVisibility() && control.ariaDisabled !== "true") return control.focus();
        await new Promise((resolve) => setTimeout(resolve, 100));
    }
}"""


async def play(cast):
    async with async_playwright() as playwright:
        hiding = ["--disable-blink-features=AutomationControlled", "--disable-gpu"]
        browser = await playwright.chromium.launch(
            executable_path=shutil.which("chromium-headless-shell") or chromium(), args=hiding
        )

        async def agent(waiting):
            context = await browser.new_context(user_agent=ORDINARY_BROWSER, viewport={"width": 640, "height": 520})
            page = await context.new_page()
            page.set_default_timeout(120_000)
            for stage, rng in waiting:
                await asyncio.wait_for(take_part(page, stage, rng), 600)
                await page.evaluate("localStorage.clear(), sessionStorage.clear()")
                await page.goto("about:blank")

        waiting = iter(cast)
        await asyncio.gather(*(agent(waiting) for _ in range(AT_ONCE)))


async def take_part(page, stage, rng):
    async def press(selector, key="Enter", thinking=0.3):
        await page.evaluate(FOCUS_WHEN_READY, selector)
        await asyncio.sleep(thinking)
        await page.keyboard.press(key)

    async def answer(side):
        await press(f"#{side}", f"Arrow{side.title()}", rng.uniform(0.3, 0.7))

    await page.goto(stage.link)
    await press("#adult", "Space")
    async with page.expect_response("**/t/consent") as reply:
        await press("#agree")
    sitting = (await (await reply.value).json())["sitting"]
    await press("#begin")
    for side in sitting["practice"]:
        await answer(side)
        await press("#next")
    await press("#go")
    for side in stage.right_sides[read_ticket(sitting["token"]).seat_id]:
        await answer(side)

    while sitting:
        async with page.expect_response("**/t/motion") as reply:
            await press("#start-dots")
            for _ in range(motion.CLIPS):
                await page.evaluate(FOCUS_WHEN_READY, "#arrows button")
                await press(f'#arrows [value="{await best_guess(page)}"]', thinking=0)
        sitting = (await (await reply.value).json())["sitting"]


async def best_guess(page):
    """Take two stills of the dots, and choose the way of the shift that best lays one on the other."""
    first = await still(page)
    await asyncio.sleep(SECONDS_BETWEEN_STILLS)
    stills = first, await still(page)
    overlap = np.fft.irfft2(np.fft.rfft2(stills[1]) * np.fft.rfft2(stills[0]).conj())
    angles = np.arange(motion.DIRECTIONS) * 2 * np.pi / motion.DIRECTIONS
    distances = np.arange(1, 40)[:, None]
    down, across = (np.rint(distances * along(angles)).astype(int) for along in (np.sin, np.cos))
    return int(overlap[down, across].max(axis=0).argmax())


async def still(page):
    picture = await page.evaluate("document.getElementById('disc').toDataURL()")
    return np.asarray(Image.open(io.BytesIO(b64decode(picture.split(",")[1]))).convert("L").resize((128, 128)))
