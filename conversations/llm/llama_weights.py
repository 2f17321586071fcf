"""Convert a Llama-architecture model from safetensors to CTranslate2's format, with NumPy alone."""

import json
from pathlib import Path
from typing import Any, Literal

import numpy as np
import safetensors
from ctranslate2.specs import Activation, TransformerDecoderModelSpec
from pydantic import BaseModel, ValidationError
from tokenizers import Tokenizer


class UnsupportedModelError(ValueError):
    """The model cannot be run here. The message is a clause that says why."""


class Rotation(BaseModel):
    rope_type: Literal["default"] = "default"
    rope_theta: float


class LlamaConfig(BaseModel):
    """The part of config.json that matters. A variant that would be converted wrongly fails a literal."""

    model_type: Literal["llama"]
    hidden_act: Literal["silu"] = "silu"
    attention_bias: Literal[False] = False
    mlp_bias: Literal[False] = False
    rope_interleaved: Literal[False] = False
    rope_scaling: None = None
    quantization_config: None = None
    hidden_size: int
    head_dim: int | None = None
    num_hidden_layers: int
    num_attention_heads: int
    num_key_value_heads: int | None = None
    vocab_size: int
    max_position_embeddings: int = 2048
    rms_norm_eps: float = 1e-6
    rope_theta: float = 10000
    rope_parameters: Rotation | None = None
    tie_word_embeddings: bool = False
    eos_token_id: int | list[int] | None = None


def read_config(folder: Path) -> LlamaConfig:
    try:
        return LlamaConfig.model_validate_json((folder / "config.json").read_bytes())
    except ValidationError as error:
        first = error.errors()[0]
        if not first["loc"]:
            raise UnsupportedModelError("its config.json is not a JSON object") from None
        value = "missing" if first["type"] == "missing" else json.dumps(first["input"])[:80]
        raise UnsupportedModelError(f"its {'.'.join(map(str, first['loc']))} is {value}") from None


def convert(source: Path, target: Path, quantization: str = "int8") -> None:
    """Write the model whose files are in `source` into the existing folder `target`."""
    config = read_config(source)
    spec = TransformerDecoderModelSpec.from_config(
        config.num_hidden_layers,
        config.num_attention_heads,
        num_heads_kv=config.num_key_value_heads,
        head_dim=config.head_dim,
        activation=Activation.SWISH,
        ffn_glu=True,
        rms_norm=True,
        rotary_dim=0,
        rotary_interleave=False,
        rotary_base=(config.rope_parameters or config).rope_theta,
    )
    _fill_decoder(spec.decoder, source, config)
    tokenizer = Tokenizer.from_file(str(source / "tokenizer.json"))
    spec.register_vocabulary([tokenizer.id_to_token(i) or f"<unused {i}>" for i in range(config.vocab_size)])
    # The runtime wants these three to be in the vocabulary; generation names its own end tokens.
    spec.config.bos_token = spec.config.eos_token = spec.config.unk_token = tokenizer.id_to_token(0)
    spec.config.layer_norm_epsilon = config.rms_norm_eps
    spec.validate()
    spec.optimize(quantization)
    spec.save(str(target))


def _fill_decoder(decoder: Any, source: Path, config: LlamaConfig) -> None:
    tensors: dict[str, Any] = {}
    for path in source.glob("*.safetensors"):
        tensors.update(safetensors.deserialize(path.read_bytes()))

    def take(name: str) -> np.ndarray:
        if f"{name}.weight" not in tensors:
            raise UnsupportedModelError(f"its weights lack {name}")
        return _as_float32(tensors.pop(f"{name}.weight"))

    decoder.scale_embeddings = False
    decoder.embeddings.weight = take("model.embed_tokens")
    decoder.projection.weight = decoder.embeddings.weight.copy() if config.tie_word_embeddings else take("lm_head")
    decoder.layer_norm.gamma = take("model.norm")
    for number, layer in enumerate(decoder.layer):
        at = f"model.layers.{number}"
        layer.self_attention.layer_norm.gamma = take(f"{at}.input_layernorm")
        layer.self_attention.linear[0].weight = np.concatenate([take(f"{at}.self_attn.{part}_proj") for part in "qkv"])
        layer.self_attention.linear[1].weight = take(f"{at}.self_attn.o_proj")
        layer.ffn.layer_norm.gamma = take(f"{at}.post_attention_layernorm")
        layer.ffn.linear_0.weight = take(f"{at}.mlp.gate_proj")
        layer.ffn.linear_0_noact.weight = take(f"{at}.mlp.up_proj")
        layer.ffn.linear_1.weight = take(f"{at}.mlp.down_proj")


def _as_float32(tensor: dict[str, Any]) -> np.ndarray:
    if tensor["dtype"] == "BF16":  # NumPy has no such type; it is the upper half of a float32
        values = (np.frombuffer(tensor["data"], "<u2").astype(np.uint32) << 16).view(np.float32)
    elif tensor["dtype"] in ("F16", "F32"):
        values = np.frombuffer(tensor["data"], "<f2" if tensor["dtype"] == "F16" else "<f4").astype(np.float32)
    else:
        raise UnsupportedModelError(f"its weights are of type {tensor['dtype']}")
    return values.reshape(tensor["shape"])
