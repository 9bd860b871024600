"""Vision-language models of real architectures, with a few random weights, laid out as the Hub's cache holds them."""

COMMIT = "1" * 40
TEMPLATE = (
    "{% for part in messages[0].content %}{{ part.text if part.type == 'text' else '<image>' }}{% endfor %} Assistant:"
)
SPECIAL = ["<pad>", "<end>", "<unknown>", "<image>"]
SIZES = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
VISION = SIZES | {"image_size": 16, "patch_size": 4, "initializer_range": 0.3}
TEXT = SIZES | {"model_type": "llama", "vocab_size": 16, "pad_token_id": 0, "eos_token_id": 1, "initializer_range": 0.3}


def write_model(cache, layout):
    """Returns its name."""
    import torch
    import transformers as hf  # It is slow to import, and few tests need it.
    from tokenizers import Tokenizer, models, pre_tokenizers

    words = [*SPECIAL, "A", "B", ":", "Assistant", "older"]
    splitter = Tokenizer(models.WordLevel({word: n for n, word in enumerate(words)}, "<unknown>"))
    splitter.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer = hf.PreTrainedTokenizerFast(
        tokenizer_object=splitter, pad_token="<pad>", eos_token="<end>", additional_special_tokens=["<image>"]
    )
    torch.manual_seed(0)
    shared = {"vision_config": VISION, "text_config": TEXT}
    if layout == "idefics3":
        images = hf.Idefics3ImageProcessor(size={"longest_edge": 32}, max_image_size={"longest_edge": 16})
        processor = hf.Idefics3Processor(images, tokenizer, image_seq_len=4, chat_template=TEMPLATE)
        model = hf.Idefics3ForConditionalGeneration(hf.Idefics3Config(**shared, image_token_id=3, pad_token_id=0))
    else:
        sizes = {"size": {"shortest_edge": 16}, "crop_size": {"height": 16, "width": 16}}
        counting = {"patch_size": 4, "vision_feature_select_strategy": "default", "num_additional_image_tokens": 1}
        shared |= {
            "vision_config": VISION | {"model_type": "clip_vision_model"},
            "image_token_index": 3,
            "vision_feature_layer": -1,
        }
        if layout == "llava":
            processor = hf.LlavaProcessor(hf.CLIPImageProcessor(**sizes), tokenizer, chat_template=TEMPLATE, **counting)
            model = hf.LlavaForConditionalGeneration(hf.LlavaConfig(**shared))
        else:
            tiles = {"image_grid_pinpoints": [[16, 32], [32, 16]]}
            images = hf.LlavaNextImageProcessor(**sizes, **tiles)
            processor = hf.LlavaNextProcessor(images, tokenizer, chat_template=TEMPLATE, **counting)
            model = hf.LlavaNextForConditionalGeneration(hf.LlavaNextConfig(**shared, **tiles))
    # Its first word is a letter, and any later word ends the reply.
    model.generation_config.update(
        suppress_tokens=[n for n in range(16) if n not in (1, 4, 5)], begin_suppress_tokens=[1], eos_token_id=1,
        pad_token_id=0, sequence_bias=[[[4, 1], 1000.0], [[5, 1], 1000.0]],
    )  # fmt: skip
    repository = cache / f"models--tiny--{layout}"
    for part in (processor, model):
        part.save_pretrained(repository / "snapshots" / COMMIT)
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text(COMMIT)
    return f"tiny/{layout}"
