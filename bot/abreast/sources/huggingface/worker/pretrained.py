"""Building a transformers model from its folder."""

from pathlib import Path
from typing import Any

import torch
import transformers

from abreast.sources.huggingface.worker.tasks import Pretrained
from abreast.sources.torch.worker.inputs import adapted
from abreast.worker import Context, TaskError
from abreast.worker.memory import worth_copying
from abreast.worker.recipe import Examples

_DEFAULTS = {"use_cache": False, "return_dict": True}
_TOKENS = 64
_AUDIO_SAMPLES = 16_000
_IMAGE_SIZE = 224
_ANSWER_TOKENS = 8


def build(recipe: Pretrained, context: Context, to_time: bool) -> tuple[Any, Examples | None]:
    """The model in fp32, and its example inputs. A folder that holds no weights gets seeded ones."""
    folder = recipe.folder.path
    if not (folder / "config.json").is_file():
        raise TaskError("`huggingface` names a folder with no config.json. Give a model's id, or a saved model.")
    transformers.logging.disable_progress_bar()
    config = transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False)
    for key in recipe.args:
        if key in ("dtype", "torch_dtype"):
            raise TaskError(f'`args` has "{key}", but the model is loaded in fp32. Set `precision` on a torch target.')
        if not hasattr(config, key) and key != "attn_implementation":
            raise TaskError(f'`args` has "{key}", which {type(config).__name__} lacks. Use a key of its config.json.')
    for key, value in (_DEFAULTS | recipe.args).items():
        setattr(config, "_attn_implementation" if key == "attn_implementation" else key, value)
    torch.manual_seed(recipe.seed)
    model = _model(folder, config, context, to_time).eval()
    torch.manual_seed(recipe.seed)
    examples = {} if recipe.by_name else _examples(model.main_input_name, config)
    module, found = adapted(model, ((), examples), recipe)
    return module.eval(), found


def _model(folder: Path, config: Any, context: Context, to_time: bool) -> Any:
    named = (config.architectures or [None])[0]
    kind = getattr(transformers, named, None) if named else transformers.MODEL_MAPPING[type(config)]
    if kind is None:
        raise TaskError(f'transformers has no class {named}. Upgrade it, or build the model in `torch = "model.py:…"`.')
    files = [*folder.glob("*.safetensors"), *folder.glob("pytorch_model*.bin")]
    if not files:
        context.facts["seeded weights"] = "all"
        return kind(config).float()
    model = kind.from_pretrained(folder, config=config, dtype=torch.float32)
    if to_time and worth_copying(sum(file.stat().st_size for file in files)):
        for weight in model.parameters():
            weight.data = weight.data.clone()
    return model


def _examples(main: str, config: Any) -> dict[str, Any]:
    text, vision = getattr(config, "text_config", None), getattr(config, "vision_config", None)
    if text is not None and vision is not None and getattr(config, "projection_dim", None):  # Two towers, as in CLIP.
        return _tokens(text) | _image(vision)
    makers = {"input_ids": _tokens, "pixel_values": _image, "input_values": _waveform, "input_features": _spectrogram}
    if main not in makers:
        raise TaskError(f'abreast cannot make the input "{main}". Add `inputs = {{ {main} = "…" }}`.')
    examples = makers[main](text or vision or getattr(config, "encoder", None) or config)
    words = getattr(getattr(config, "decoder", config), "vocab_size", None)
    if getattr(config, "is_encoder_decoder", False) and words:
        examples["decoder_input_ids"] = torch.randint(words, (1, _ANSWER_TOKENS))
    return examples


def _tokens(config: Any) -> dict[str, Any]:
    # Some models count positions from 2.
    length = min(_TOKENS, (getattr(config, "max_position_embeddings", None) or 2 * _TOKENS) - 2)
    ids = torch.randint(config.vocab_size, (1, length))
    return {"input_ids": ids, "attention_mask": torch.ones_like(ids)}


def _image(config: Any) -> dict[str, Any]:
    size = getattr(config, "image_size", None) or _IMAGE_SIZE
    sides = (size, size) if isinstance(size, int) else size
    return {"pixel_values": torch.randn(1, getattr(config, "num_channels", 3), *sides)}


def _waveform(_config: Any) -> dict[str, Any]:
    return {"input_values": torch.randn(1, _AUDIO_SAMPLES)}


def _spectrogram(config: Any) -> dict[str, Any]:
    return {"input_features": torch.randn(1, config.num_mel_bins, 2 * config.max_source_positions)}
