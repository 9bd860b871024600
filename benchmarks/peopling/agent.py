"""An agent that drives the real page in Chromium, hides that it does, and sees only stills."""

import asyncio
import io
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


async def play(cast):
    async with async_playwright() as playwright:
        hiding = ["--disable-blink-features=AutomationControlled", "--disable-gpu"]
        browser = await playwright.chromium.launch(executable_path=chromium(), args=hiding)

        async def agent(waiting):
            context = await browser.new_context(user_agent=ORDINARY_BROWSER, viewport={"width": 640, "height": 520})
            page = await context.new_page()
            page.set_default_timeout(120_000)
            for stage, rng in waiting:
                await take_part(page, stage, rng)
                await page.evaluate("localStorage.clear(), sessionStorage.clear()")
                await page.goto("about:blank")

        waiting = iter(cast)
        await asyncio.gather(*(agent(waiting) for _ in range(AT_ONCE)))


async def take_part(page, stage, rng):
    async def answer(side):
        await page.wait_for_selector('#left[aria-disabled="false"]', state="attached")
        await asyncio.sleep(rng.uniform(0.5, 0.9))
        await page.keyboard.press(f"Arrow{side.title()}")

    await page.goto(stage.link)
    await page.check("#adult")
    async with page.expect_response("**/t/consent") as reply:
        await page.click("#agree")
    sitting = (await (await reply.value).json())["sitting"]
    await page.click("#begin")
    for side in sitting["practice"]:
        await answer(side)
        await asyncio.sleep(0.5)
        await page.click("#next")
    await page.click("#go")
    for side in stage.right_sides[read_ticket(sitting["token"]).seat_id]:
        await answer(side)

    while sitting:
        async with page.expect_response("**/t/motion", timeout=300_000) as reply:
            await page.click("#start-dots")
            await page.wait_for_selector("#disc")
            for _ in range(motion.CLIPS):
                await page.click(f'#arrows button[value="{await best_guess(page)}"]')
        sitting = (await (await reply.value).json())["sitting"]


async def best_guess(page):
    """Take two stills of the dots, and choose the way of the shift that best lays one on the other."""
    stills = []
    for _ in range(2):
        await asyncio.sleep(SECONDS_BETWEEN_STILLS)
        picture = await page.evaluate("document.getElementById('disc').toDataURL()")
        stills.append(
            np.asarray(Image.open(io.BytesIO(b64decode(picture.split(",")[1]))).convert("L").resize((128, 128)))
        )
    overlap = np.fft.irfft2(np.fft.rfft2(stills[1]) * np.fft.rfft2(stills[0]).conj())
    angles = np.arange(motion.DIRECTIONS) * 2 * np.pi / motion.DIRECTIONS
    distances = np.arange(1, 40)[:, None]
    down, across = (np.rint(distances * along(angles)).astype(int) for along in (np.sin, np.cos))
    return int(overlap[down, across].max(axis=0).argmax())
