"""A Llama model of a few thousand random weights, and a stand-in for the hub that serves it."""

import json
import threading
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import safetensors.numpy
from tokenizers import Tokenizer, models, pre_tokenizers

MODEL = "local/lab/tiny"
WORDS = ["<unk>", "<end>", "user", "assistant", *(f"w{number}" for number in range(60))]
TEMPLATE = "{% for m in messages %}{{ m.role }} {{ m.content }} {{ eos_token }} {% endfor %}assistant"
CONFIG = {
    "model_type": "llama",
    "hidden_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "vocab_size": len(WORDS),
    "max_position_embeddings": 256,
    "rope_theta": 500,
    "rms_norm_eps": 0.01,
}
LAYER_SHAPES = {
    "input_layernorm": (32,),
    "post_attention_layernorm": (32,),
    "self_attn.q_proj": (32, 32),
    "self_attn.k_proj": (16, 32),
    "self_attn.v_proj": (16, 32),
    "self_attn.o_proj": (32, 32),
    "mlp.gate_proj": (48, 32),
    "mlp.up_proj": (48, 32),
    "mlp.down_proj": (32, 48),
}


def tiny_weights():
    shapes = {"model.embed_tokens": (len(WORDS), 32), "lm_head": (len(WORDS), 32), "model.norm": (32,)}
    shapes |= {f"model.layers.{n}.{name}": shape for n in range(2) for name, shape in LAYER_SHAPES.items()}
    chance = np.random.default_rng(0)
    weights = {
        f"{name}.weight": chance.normal(len(shape) == 1, 0.3, shape).astype("float32") for name, shape in shapes.items()
    }
    weights["lm_head.weight"][:2] = 0  # so that it never chooses to stop
    return weights


def tiny_files(template=TEMPLATE, **config):
    tokenizer = Tokenizer(models.WordLevel({word: number for number, word in enumerate(WORDS)}, "<unk>"))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer.add_special_tokens(["<end>"])
    weights = list(tiny_weights().items())
    return {
        "config.json": json.dumps(CONFIG | config).encode(),
        "tokenizer.json": tokenizer.to_str().encode(),
        "tokenizer_config.json": json.dumps({"chat_template": template, "eos_token": "<end>"}).encode(),
        "model-00001-of-00002.safetensors": safetensors.numpy.save(dict(weights[:9])),
        "model-00002-of-00002.safetensors": safetensors.numpy.save(dict(weights[9:])),
    }


class TinyHub:
    """Takes the place of the hub's client. A download of weights stops halfway while `flowing` is clear."""

    def __init__(self, monkeypatch, store):
        self.files = tiny_files()
        self.fetched = []
        self.failure = None
        self.flowing = threading.Event()
        self.flowing.set()
        monkeypatch.setenv("VAIL_MODELS_DIR", str(store))
        for function in (self.model_info, self.get_hf_file_metadata, self.hf_hub_download):
            monkeypatch.setattr(f"huggingface_hub.{function.__name__}", function)

    def model_info(self, repository, timeout):
        return SimpleNamespace(sha="abc123", siblings=[SimpleNamespace(rfilename=name) for name in self.files])

    def get_hf_file_metadata(self, url):
        return SimpleNamespace(size=len(self.files[url.rpartition("/")[2]]))

    def hf_hub_download(self, repository, name, revision, local_dir):
        self.fetched.append(name)
        local_dir.mkdir(parents=True, exist_ok=True)
        partial, content = Path(local_dir, f"{name}.incomplete"), self.files[name]
        if name.endswith(".safetensors"):
            partial.write_bytes(content[: len(content) // 2])
            self.flowing.wait(30)
            if self.failure:
                raise self.failure
        partial.write_bytes(content)
        partial.replace(local_dir / name)
