"""The converted model computes what the Llama architecture defines."""

import numpy as np
import pytest

ctranslate2 = pytest.importorskip("ctranslate2", reason="the local extra is not installed")

from conversations.llm.llama_weights import convert  # noqa: E402
from tests.conversations.llm.tiny_hub import CONFIG, tiny_files, tiny_weights  # noqa: E402


def llama_logits(ids, output_layer):
    """The forward pass, written out."""
    weights = {name.removesuffix(".weight"): value for name, value in tiny_weights().items()}
    angles = np.outer(np.arange(len(ids)), CONFIG["rope_theta"] ** (-np.arange(4) / 4))

    def norm(x, name):
        return x / np.sqrt((x**2).mean(-1, keepdims=True) + CONFIG["rms_norm_eps"]) * weights[name]

    def heads(x, name):
        split = (x @ weights[name].T).reshape(len(ids), -1, 8).swapaxes(0, 1)
        return split.repeat(4 // len(split), axis=0)

    def rotate(x):
        turned = (x[..., :4] + 1j * x[..., 4:]) * np.exp(1j * angles)
        return np.concatenate([turned.real, turned.imag], -1)

    x = weights["model.embed_tokens"][ids]
    for at in ("model.layers.0", "model.layers.1"):
        query, key, value = (heads(norm(x, f"{at}.input_layernorm"), f"{at}.self_attn.{p}_proj") for p in "qkv")
        attention = np.tril(np.exp(rotate(query) @ rotate(key).swapaxes(1, 2) / np.sqrt(8)))
        mixed = (attention / attention.sum(-1, keepdims=True) @ value).swapaxes(0, 1).reshape(x.shape)
        x = x + mixed @ weights[f"{at}.self_attn.o_proj"].T
        gate, up = (norm(x, f"{at}.post_attention_layernorm") @ weights[f"{at}.mlp.{p}_proj"].T for p in ("gate", "up"))
        x = x + (gate / (1 + np.exp(-gate)) * up) @ weights[f"{at}.mlp.down_proj"].T
    return norm(x, "model.norm") @ weights[output_layer].T


@pytest.mark.parametrize(
    ("config", "output_layer"),
    [
        ({}, "lm_head"),
        ({"tie_word_embeddings": True, "head_dim": 8}, "model.embed_tokens"),
        ({"rope_theta": 1, "rope_parameters": {"rope_type": "default", "rope_theta": 500}}, "lm_head"),
    ],
)
def test_the_converted_model_gives_the_logits_of_a_plain_forward_pass(tmp_path, config, output_layer):
    for name, content in tiny_files(**config).items():
        (tmp_path / name).write_bytes(content)
    (target := tmp_path / "converted").mkdir()
    convert(tmp_path, target, "float32")
    ids = [2, 9, 33, 12, 60, 9, 1, 3]
    logits = np.array(ctranslate2.Generator(str(target)).forward_batch([ids]))[0]
    np.testing.assert_allclose(logits, llama_logits(ids, output_layer), atol=1e-3)
