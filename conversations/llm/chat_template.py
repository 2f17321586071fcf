"""Lay messages out as the prompt that a local model was trained on, using the template that came with it."""

import json
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NoReturn

from jinja2 import TemplateError
from jinja2.sandbox import ImmutableSandboxedEnvironment

from conversations.llm.llama_weights import UnsupportedModelError


class ChatTemplate:
    def __init__(self, folder: Path) -> None:
        settings = json.loads((folder / "tokenizer_config.json").read_bytes())
        separate = folder / "chat_template.jinja"
        source = separate.read_text("utf-8") if separate.exists() else settings.get("chat_template")
        if isinstance(source, list):
            source = next((each["template"] for each in source if each["name"] == "default"), None)
        if not source:
            raise UnsupportedModelError("it has no chat template")
        self.tokens = {name: _token(settings.get(name)) for name in ("bos_token", "eos_token", "unk_token")}
        # The template is a stranger's code.
        sandbox = ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
        )
        self._template = sandbox.from_string(source, {"raise_exception": _refuse, "strftime_now": _now})

    def render(self, messages: list[dict[str, str]]) -> str:
        """The prompt, up to where the assistant's next message begins. May raise TemplateError."""
        return self._template.render(messages=messages, add_generation_prompt=True, **self.tokens)


def _token(setting: Any) -> str:
    return (setting.get("content") if isinstance(setting, dict) else setting) or ""


def _refuse(reason: str) -> NoReturn:
    raise TemplateError(reason)


def _now(pattern: str) -> str:
    return datetime.now(UTC).strftime(pattern)
