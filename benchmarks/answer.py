"""Time models that answer pairs, each beside the plain way of asking it.

    local   SmolVLM-256M on the paper's ratio of photos to pairs, beside a loop of transformers' `generate` in fp32
    api     the endpoint client beside one request at a time, on a loopback server that takes 500 ms over each

A pair is both orders. The two local sides share the prompt, the image settings and the decoding, and neither is timed
while it loads or warms up. The plain loop costs the same for every pair, so it is timed on the first few.
"""

import argparse
import base64
import json
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import numpy as np
import torch
import transformers
from PIL import Image

from inference import weights
from inference.answering import remote
from inference.answering.local import LocalModel
from inference.answering.trials import MAX_NEW_TOKENS, Trial, messages, read_reply
from studies.rehearsal.faces import draw_dataset
from tests.inference.chat_server import ChatServer

MODEL = "HuggingFaceTB/SmolVLM-256M-Instruct"
PROMPT = "Which person is older?\nAnswer with one letter, A or B."
PHOTOS_PER_PAIR = 838 / 900
LONDON = Path(__file__).resolve().parents[2] / "shared" / "data" / "london"
DELAY_SECONDS = 0.5


def trials_of(photos: list[str], pairs: int) -> list[Trial]:
    """Each photo is in about two pairs, as in the paper."""
    rng = np.random.default_rng(0)
    chosen = [str(photo) for photo in rng.choice(photos, round(pairs * PHOTOS_PER_PAIR), replace=False)]
    ring = [(chosen[n % len(chosen)], chosen[(n + 1 + n // len(chosen)) % len(chosen)]) for n in range(pairs)]
    return [Trial(*sides) for n in rng.permutation(pairs) for sides in (ring[n], ring[n][::-1])]


def read(name: str) -> bytes:
    return Path(name).read_bytes()


def plain_model() -> Callable[[Trial], tuple[str, float]]:
    folder, device = weights.snapshot(MODEL), "cuda" if torch.cuda.is_available() else "cpu"
    processor = transformers.AutoProcessor.from_pretrained(folder, do_image_splitting=False)
    model = transformers.AutoModelForImageTextToText.from_pretrained(folder, dtype=torch.float32, use_kernels=False)
    model.to(device)
    a, b = ([processor.tokenizer.encode(word)[-1] for word in (letter, f" {letter}")] for letter in "AB")

    def ask(trial: Trial) -> tuple[str, float]:
        chat = messages(PROMPT, *({"type": "image", "image": Image.open(name)} for name in trial))
        inputs = processor.apply_chat_template(
            chat, add_generation_prompt=True, tokenize=True, return_dict=True, return_tensors="pt"
        ).to(device)
        output = model.generate(
            **inputs, do_sample=False, max_new_tokens=MAX_NEW_TOKENS, output_logits=True, return_dict_in_generate=True
        )
        text = processor.decode(output.sequences[0, inputs["input_ids"].shape[1] :], skip_special_tokens=True)
        first = output.logits[0][0]
        return read_reply(text), float(first[a].logsumexp(0) - first[b].logsumexp(0))

    return ask


def local(photos: list[str], pairs: int, plain_pairs: int) -> dict[str, object]:
    trials = trials_of(photos, pairs)
    ask, sample = plain_model(), trials[: 2 * plain_pairs]
    ask(trials[-1])
    began = time.perf_counter()
    choices, margins = zip(*map(ask, sample), strict=True)
    plain_seconds = (time.perf_counter() - began) / plain_pairs

    model = LocalModel(MODEL)
    list(model.answer(PROMPT, trials[-2:], read))
    began = time.perf_counter()
    replies = dict(answered for batch in model.answer(PROMPT, trials, read) for answered in batch)
    seconds = (time.perf_counter() - began) / pairs
    own = np.array([replies[trial].margin for trial in sample])
    return {
        "local": round(plain_seconds / seconds, 1),
        "seconds_a_pair": {"plain": round(plain_seconds, 2), "pairlab": round(seconds, 3)},
        "same_choices": np.mean([replies[trial].choice == was for trial, was in zip(sample, choices, strict=True)]),
        "margin_r": round(np.corrcoef(own, margins)[0, 1], 3),
        "margin_largest_difference": round(np.abs(own - margins).max(), 3),
        "margin_sd": round(np.std(margins), 3),
        "chose_right": np.mean([reply.choice == "right" for reply in replies.values()]),
        "device": model.provenance["device"],
        "precision": model.provenance["precision"],
    }


def api(photos: list[str], pairs: int, plain_pairs: int) -> dict[str, object]:
    trials = trials_of(photos, pairs)
    with ChatServer(delay=DELAY_SECONDS) as server, httpx.Client(base_url=server.url, trust_env=False) as client:
        began = time.perf_counter()
        for trial in trials[: 2 * plain_pairs]:
            urls = [f"data:image/jpeg;base64,{base64.b64encode(read(name)).decode()}" for name in trial]
            chat = messages(PROMPT, *({"type": "image_url", "image_url": {"url": url}} for url in urls))
            client.post("chat/completions", json={"model": "any", "messages": chat}).raise_for_status()
        plain_seconds = (time.perf_counter() - began) / plain_pairs

        began = time.perf_counter()
        replies = dict(remote.answer(remote.Server(server.url, "any"), PROMPT, trials, read, permit=lambda: True))
        seconds = (time.perf_counter() - began) / pairs
    assert set(replies) == set(trials)
    return {"api": round(plain_seconds / seconds, 1)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", choices=["local", "api"])
    parser.add_argument("--pairs", type=int, default=64, help="for Pairlab, up to 200")
    parser.add_argument("--plain-pairs", type=int, default=8, help="of those, for the plain way")
    options = parser.parse_args()
    results: dict[str, object] = {"pairs": options.pairs}
    with TemporaryDirectory() as drawn:
        folder = LONDON if LONDON.is_dir() else draw_dataset(Path(drawn), 100, 0).parent
        photos = sorted(map(str, folder.rglob("*.jpg")))
        for name, measure in {"local": local, "api": api}.items():
            if options.only in (None, name):
                results |= measure(photos, options.pairs, options.plain_pairs)
    print(json.dumps(results))


if __name__ == "__main__":
    main()
