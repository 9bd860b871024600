import io
import json
from collections import Counter
from itertools import permutations

import pytest
import torch
from PIL import Image

from inference import weights
from inference.answering.trials import Trial, messages
from inference.errors import InferenceError


@pytest.fixture
def local_model():
    from inference.answering.local import LocalModel  # transformers is slow to import.

    return LocalModel


@torch.no_grad()
def plain_margin(name, trial, faces):
    from transformers import AutoModelForImageTextToText, AutoProcessor

    folder = weights.snapshot(name)
    processor = AutoProcessor.from_pretrained(folder, do_image_splitting=False)
    chat = messages("older", *({"type": "image", "image": Image.open(io.BytesIO(faces[side]))} for side in trial))
    inputs = processor.apply_chat_template(chat, tokenize=True, return_dict=True, return_tensors="pt")
    logits = AutoModelForImageTextToText.from_pretrained(folder, use_kernels=False)(**inputs).logits[0, -1]
    a, b = processor.tokenizer.convert_tokens_to_ids(["A", "B"])
    return float(logits[a] - logits[b])


@pytest.mark.parametrize(("layout", "reads"), [("idefics3", 1), ("llava", 1), ("llava_next", 4)])
def test_each_layout_answers_as_transformers_does(layout, reads, tiny_model, local_model, faces):
    name, read = tiny_model(layout), []
    trials = [Trial(*sides) for sides in permutations(list(faces)[:3], 2)]
    model = local_model(name, precision="fp32")
    model.batch = 4
    batches = model.answer("older", trials, lambda face: read.append(face) or faces[face])
    replies = dict(answered for batch in batches for answered in batch)

    assert set(Counter(read).values()) == {reads}
    assert len({round(reply.margin, 4) for reply in replies.values()}) == len(trials)
    assert all(reply.choice == ("left" if reply.margin > 0 else "right") for reply in replies.values())
    for trial in trials[0], trials[-1]:
        assert replies[trial].margin == pytest.approx(plain_margin(name, trial, faces), abs=1e-4)


def test_a_repositorys_code_is_never_run(tiny_model, local_model, tmp_path):
    folder = weights.snapshot(name := tiny_model("llava"))
    (folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"attn_implementation": "tiny/kernel"}))
    assert local_model(name).model.config._attn_implementation == "sdpa"

    own = {"model_type": "own", "auto_map": {"AutoConfig": "own.Config", "AutoModelForImageTextToText": "own.Model"}}
    (folder / "config.json").write_text(json.dumps(config | own))
    with pytest.raises(InferenceError, match="runs no code"):
        local_model(name)
    assert not (tmp_path / "ran").exists()
