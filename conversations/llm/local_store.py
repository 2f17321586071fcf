"""Download and convert a local model once, however many threads and processes ask for it."""

import contextlib
import os
import re
import shutil
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from pathlib import Path

import platformdirs
from filelock import FileLock

from conversations.llm.reply import ModelError

REPORT_EVERY = 1.0
NEEDED_FILES = ("config.json", "tokenizer.json", "tokenizer_config.json")
OPTIONAL_FILES = ("generation_config.json", "chat_template.jinja")
WEIGHTS_FILE = re.compile(r"model(-\d+-of-\d+)?\.safetensors")

_preparations: dict[Path, "_Preparation"] = {}
_preparations_lock = threading.Lock()


def ready_folder(repository: str, report: Callable[[str], None]) -> Path:
    """The folder of the converted model. It appears by one rename, so if it exists it is whole."""
    store = os.environ.get("VAIL_MODELS_DIR") or platformdirs.user_cache_path("vail", appauthor=False) / "models"
    folder = Path(store) / repository.replace("/", "--")
    if folder.is_dir():
        return folder
    with _preparations_lock:
        if folder not in _preparations or _preparations[folder].outcome.done():
            _preparations[folder] = _Preparation(repository, folder)
            threading.Thread(target=_preparations[folder].run, name=f"prepare {repository}", daemon=True).start()
        preparation = _preparations[folder]
    while True:
        report(preparation.describe())
        if wait([preparation.outcome], REPORT_EVERY).done:
            return preparation.outcome.result()


class _Preparation:
    def __init__(self, repository: str, folder: Path) -> None:
        self.repository = repository
        self.folder = folder
        self.work = folder.parent / ".unfinished" / folder.name
        self.download = self.work / "download"
        self.outcome: Future[Path] = Future()
        self.stage = "Preparing"
        self.total_bytes = 0

    def describe(self) -> str:
        line = f"{self.stage} {self.repository.partition('/')[2]}"
        if self.stage != "Downloading" or not self.total_bytes:
            return line
        arrived = 0
        with contextlib.suppress(FileNotFoundError):  # a file is renamed when it is complete
            for path in self.download.rglob("*"):
                arrived += path.stat().st_size if path.suffix in (".incomplete", ".safetensors") else 0
        return f"{line}: {min(100, 100 * arrived // self.total_bytes)}% of {self.total_bytes / 1e6:.0f} MB"

    def run(self) -> None:
        try:
            self.work.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(f"{self.work}.lock"):
                if not self.folder.is_dir():
                    self._build()
        except ModelError as error:
            self.outcome.set_exception(error)
        except Exception as error:  # the hub, the disk and three libraries each have errors of their own
            step, advice = "converted", f"check the free memory and the space in {self.folder.parent}"
            if self.stage != "Converting":
                step, advice = "downloaded", "check the name, the connection and the disk, and HF_TOKEN if it is gated"
            cause = " ".join(str(error).split())[:200].rstrip(". ") or type(error).__name__
            failure = ModelError(f"local/{self.repository} could not be {step} ({cause}); {advice}.")
            failure.__cause__ = error
            self.outcome.set_exception(failure)
        else:
            self.outcome.set_result(self.folder)

    def _build(self) -> None:
        from conversations.llm.llama_weights import UnsupportedModelError, convert

        converted = self.work / "converted"
        # What a crash left half written goes; files that arrived whole are not fetched again.
        shutil.rmtree(converted, ignore_errors=True)
        for partial in list(self.download.rglob("*.incomplete")):
            partial.unlink()
        try:
            revision = self._fetch()
            self.stage = "Converting"
            converted.mkdir()
            convert(self.download, converted)
        except UnsupportedModelError as error:
            shutil.rmtree(self.work, ignore_errors=True)
            raise ModelError(
                f"local/{self.repository} is not a plain Llama-architecture chat model in safetensors ({error}); "
                "serve it with Ollama or llama.cpp instead."
            ) from None
        (converted / "source").mkdir()
        (converted / "source" / "revision").write_text(revision)
        for name in (*NEEDED_FILES, *OPTIONAL_FILES):
            if (self.download / name).exists():
                shutil.copy(self.download / name, converted / "source")
        for path in filter(Path.is_file, converted.rglob("*")):
            with path.open("ab") as file:
                os.fsync(file.fileno())
        converted.rename(self.folder)
        shutil.rmtree(self.work, ignore_errors=True)

    def _fetch(self) -> str:
        """Download the files of one revision, and return it. The small ones come first: they may rule it out."""
        os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"  # read when the library is imported
        import huggingface_hub as hub
        from huggingface_hub.utils import disable_progress_bars

        from conversations.llm.chat_template import ChatTemplate
        from conversations.llm.llama_weights import UnsupportedModelError, read_config

        disable_progress_bars()
        listing = hub.model_info(self.repository, timeout=30)
        names = [file.rfilename for file in listing.siblings or ()]
        weights = sorted(filter(WEIGHTS_FILE.fullmatch, names))
        if missing := [name for name in (*NEEDED_FILES, *(weights or ["model.safetensors"])) if name not in names]:
            raise UnsupportedModelError(f"it has no {missing[0]}")
        for name in (*NEEDED_FILES, *OPTIONAL_FILES):
            if name in names:
                hub.hf_hub_download(self.repository, name, revision=listing.sha, local_dir=self.download)
        read_config(self.download)
        ChatTemplate(self.download)
        urls = [hub.hf_hub_url(self.repository, name, revision=listing.sha) for name in weights]
        self.total_bytes = sum(hub.get_hf_file_metadata(url).size or 0 for url in urls)
        self.stage = "Downloading"
        for name in weights:
            hub.hf_hub_download(self.repository, name, revision=listing.sha, local_dir=self.download)
        return listing.sha or ""
