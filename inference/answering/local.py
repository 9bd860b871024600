"""Asking a vision-language model from the Hugging Face Hub, on this machine."""

import io
import os
from collections import Counter
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

os.environ["USE_HUB_KERNELS"] = "0"  # Read at import. Kernels are code that transformers would fetch from the Hub.

import torch
import transformers
from PIL import Image
from torch import Tensor, nn
from transformers.modeling_outputs import BaseModelOutputWithPooling

from inference import weights as hub
from inference.answering.trials import MAX_NEW_TOKENS, SIDES, Reply, Trial, messages, read_reply
from inference.errors import InferenceError
from inference.hardware import detect, keep_freed_memory, memory_errors, on_each_core, prefer_range

# In these, a picture is one run of embeddings that depends on nothing else in the prompt.
SEPARABLE_LAYOUTS = {"idefics3", "smolvlm", "llava"}
CPU_BATCH, GPU_BATCH = 16, 32


@dataclass(frozen=True)
class Encoded:
    placeholder: str  # The tokens that stand for it in a prompt.
    embeddings: Tensor


class LocalModel:
    """It decodes greedily, so that its reply is its likeliest one."""

    def __init__(self, name: str, revision: str = "", precision: str = "auto") -> None:
        keep_freed_memory()
        self.hardware = prefer_range(detect(precision))
        folder = hub.snapshot(name, revision)
        self.revision = folder.name
        self.processor, self.model = _load(name, str(folder), self.hardware.dtype)
        with memory_errors():
            self.model.to(self.hardware.device).eval()
        self.tokenizer = self.processor.tokenizer
        self.letters = [self._tokens_of(letter) for letter in SIDES]
        self.model.get_output_embeddings().register_forward_hook(self._exact_letters)
        self.separable = self.model.config.model_type in SEPARABLE_LAYOUTS
        self.batch = GPU_BATCH if self.hardware.on_gpu else CPU_BATCH
        decoding = f"greedy, up to {MAX_NEW_TOKENS} tokens"
        # Splitting enlarges a face and cuts it into as many as 17 tiles, which people do not get.
        if getattr(self.processor.image_processor, "do_image_splitting", False):
            self.processor.image_processor.do_image_splitting = False
            decoding += ", image splitting off"
        self.provenance = {
            "decoding": decoding,
            "precision": self.hardware.precision,
            "device": self.hardware.name,
            "versions": ", ".join(f"{library} {version(library)}" for library in ("torch", "transformers")),
        }

    def answer(
        self, prompt: str, trials: Sequence[Trial], read: Callable[[str], bytes]
    ) -> Generator[list[tuple[Trial, Reply]], None, None]:
        """Replies, a batch at a time."""
        chat = messages(prompt, {"type": "image"}, {"type": "image"})
        text = self.processor.apply_chat_template(chat, add_generation_prompt=True, tokenize=False)
        with memory_errors():
            yield from (self._in_batches if self.separable else self._one_by_one)(text, trials, read)

    def _one_by_one(
        self, text: str, trials: Sequence[Trial], read: Callable[[str], bytes]
    ) -> Iterator[list[tuple[Trial, Reply]]]:
        for trial in trials:
            pictures = [_open(read(name)) for name in trial]
            inputs = self.processor(text=[text], images=[pictures], **self._tokenising(text))
            (reply,) = self._generate(inputs.to(self.hardware.device, self.hardware.dtype))
            yield [(trial, reply)]

    def _in_batches(
        self, text: str, trials: Sequence[Trial], read: Callable[[str], bytes]
    ) -> Iterator[list[tuple[Trial, Reply]]]:
        """Each picture is encoded once, and kept until its last trial."""
        before, between, after = text.split(self.processor.image_token, 2)
        uses_left = Counter(name for trial in trials for name in trial)
        encoded: dict[str, Encoded] = {}
        for start in range(0, len(trials), self.batch):
            batch = trials[start : start + self.batch]
            names = [name for trial in batch for name in trial]
            new = [name for name in dict.fromkeys(names) if name not in encoded]
            pictures = [self._prepare(read(name)) for name in new]
            encoded.update(zip(new, on_each_core(self._encode, pictures, self.hardware), strict=True))
            prompts = [
                before + encoded[left].placeholder + between + encoded[right].placeholder + after
                for left, right in batch
            ]
            inputs = self.tokenizer(prompts, padding=True, padding_side="left", **self._tokenising(text))
            embeddings: Any = [encoded[name].embeddings.to(self.hardware.device) for name in names]
            seen = {"image": BaseModelOutputWithPooling(pooler_output=embeddings)}
            replies = self._generate({**inputs.to(self.hardware.device), "mm_encoder_outputs": seen})
            yield list(zip(batch, replies, strict=True))
            uses_left.subtract(names)
            encoded = {name: picture for name, picture in encoded.items() if uses_left[name]}

    def _prepare(self, jpeg: bytes) -> Any:
        return self.processor(
            text=[self.processor.image_token],
            images=[[_open(jpeg)]],
            return_text_replacement_offsets=True,
            return_tensors="pt",
        )

    @torch.inference_mode()
    def _encode(self, prepared: Any) -> Encoded:
        pixels = {name: value.to(self.hardware.device) for name, value in prepared.items() if name.startswith("pixel")}
        pixels["pixel_values"] = pixels["pixel_values"].to(self.hardware.dtype)
        (embeddings,) = self.model.get_image_features(**pixels, return_dict=True).pooler_output
        ((replaced,),) = prepared["text_replacement_offsets"]
        return Encoded(replaced["replacement"], embeddings.cpu())

    @torch.inference_mode()
    def _generate(self, inputs: Any) -> list[Reply]:
        output = self.model.generate(
            **inputs,
            do_sample=False,
            num_beams=1,
            repetition_penalty=1.0,
            max_new_tokens=MAX_NEW_TOKENS,
            output_logits=True,
            return_dict_in_generate=True,
        )
        if output.logits[0].isnan().any():
            raise InferenceError(
                f"The model's output is not finite in {self.hardware.precision}. Set its precision to fp32."
            )
        first, second = (output.logits[0][:, tokens].logsumexp(1) for tokens in self.letters)
        tokens = output.sequences[:, -len(output.logits) :]
        endings = torch.tensor(self.model.generation_config.eos_token_id or [], device=tokens.device)
        ended = torch.isin(tokens, endings).any(1).tolist()
        texts = self.tokenizer.batch_decode(tokens, skip_special_tokens=True)
        return [
            Reply(read_reply(text, cut_short=not whole), text.strip(), margin, self.revision)
            for text, whole, margin in zip(texts, ended, (first - second).tolist(), strict=True)
        ]

    def _tokenising(self, text: str) -> dict[str, Any]:
        """Some chat templates write the opening token themselves."""
        opened = bool(self.tokenizer.bos_token) and text.startswith(self.tokenizer.bos_token)
        return {"add_special_tokens": not opened, "return_tensors": "pt"}

    def _tokens_of(self, letter: str) -> list[int]:
        return sorted({self.tokenizer.encode(word, add_special_tokens=False)[-1] for word in (letter, f" {letter}")})

    def _exact_letters(self, layer: nn.Linear, inputs: tuple[Tensor], logits: Tensor) -> Tensor:
        """In 16 bits the two letters' logits often tie, and every tie would go to the same side."""
        tokens = [token for letter in self.letters for token in letter]
        bias = None if layer.bias is None else layer.bias[tokens].float()
        logits = logits.float()
        logits[..., tokens] = nn.functional.linear(inputs[0].float(), layer.weight[tokens].float(), bias)
        return logits


def _load(name: str, folder: str, dtype: torch.dtype) -> tuple[Any, Any]:
    transformers.logging.disable_progress_bar()
    no_code: dict[str, Any] = {"trust_remote_code": False, "local_files_only": True}
    try:
        # Left unsaid, the attention could be a kernel that the repository's own settings name.
        model = transformers.AutoModelForImageTextToText.from_pretrained(
            folder, dtype=dtype, use_safetensors=True, use_kernels=False, attn_implementation=None, **no_code
        )
        processor = transformers.AutoProcessor.from_pretrained(folder, **no_code)
    except (OSError, ValueError, KeyError, ImportError) as error:
        cause = str(error).strip().splitlines()[0].replace(folder, name)
        raise InferenceError(
            f"{name} is not a vision-language model that transformers {transformers.__version__} can run from "
            f"safetensors weights alone. Pairlab runs no code from a model's repository. ({cause})"
        ) from error
    if not getattr(processor, "chat_template", None):
        raise InferenceError(f"{name} has no chat template, so it cannot be asked a question. Try its Instruct form.")
    return processor, model


def _open(jpeg: bytes) -> Image.Image:
    return Image.open(io.BytesIO(jpeg)).convert("RGB")
