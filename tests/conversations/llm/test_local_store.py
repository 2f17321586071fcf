"""A local model is fetched once, with progress, and a failure leaves nothing that looks ready."""

import re
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

pytest.importorskip("ctranslate2", reason="the local extra is not installed")

from filelock import FileLock

from conversations.llm import ModelError, complete, local_store, prepare
from tests.conversations.llm.stand_in import HELLO
from tests.conversations.llm.tiny_hub import MODEL, TinyHub, tiny_files


@pytest.fixture
def hub(monkeypatch, tmp_path, no_providers):
    monkeypatch.setattr(local_store, "REPORT_EVERY", 0.01)
    return TinyHub(monkeypatch, tmp_path)


def test_other_models_need_no_preparation(no_providers):
    reports = []
    prepare("openai/gpt-5", reports.append)
    assert reports == []


def test_progress_is_reported_from_the_calling_thread_until_the_model_is_ready(hub):
    reports = []

    def report(line):
        reports.append((threading.current_thread(), line))
        if re.fullmatch(r"Downloading tiny: [1-4]\d% of 0 MB", line):
            hub.flowing.set()

    hub.flowing.clear()
    prepare(MODEL, report)
    assert hub.flowing.is_set()
    assert {thread for thread, line in reports} == {threading.current_thread()}
    reports.clear()
    prepare(MODEL, report)
    assert reports == []


def test_many_threads_fetch_once_and_the_download_is_then_deleted(hub, tmp_path):
    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(lambda _: complete(MODEL, HELLO, temperature=0, max_tokens=3), range(8)))
    assert len({reply.text for reply in replies}) == 1
    assert sorted(hub.fetched) == sorted(hub.files)
    assert list(tmp_path.rglob("*.safetensors")) == []


def test_a_model_that_another_process_is_preparing_is_waited_for(hub, tmp_path):
    (tmp_path / ".unfinished").mkdir()
    other_process = FileLock(tmp_path / ".unfinished" / "lab--tiny.lock")
    other_process.acquire()
    reports = []

    def finish_elsewhere(line):
        reports.append(line)
        if len(reports) == 10:
            (tmp_path / "lab--tiny").mkdir()
            other_process.release()

    prepare(MODEL, finish_elsewhere)
    assert len(reports) >= 10
    assert hub.fetched == []


def test_a_broken_download_is_explained_and_the_next_try_succeeds(hub, tmp_path):
    hub.failure = OSError("Connection\nreset.")
    with pytest.raises(ModelError, match=r"^local/lab/tiny could not be downloaded \(Connection reset\); check"):
        prepare(MODEL, print)
    assert not (tmp_path / "lab--tiny").exists()
    half_converted = tmp_path / ".unfinished" / "lab--tiny" / "converted"
    half_converted.mkdir()
    (half_converted / "model.bin").write_bytes(b"half")
    hub.failure = None
    assert complete(MODEL, HELLO, max_tokens=3).text


@pytest.mark.parametrize(
    ("files", "why"),
    [
        (tiny_files(model_type="gpt2"), 'its model_type is "gpt2"'),
        (tiny_files(rope_scaling={"rope_type": "llama3"}), "its rope_scaling is"),
        (tiny_files(attention_bias=True), "its attention_bias is true"),
        (tiny_files(template=None), "it has no chat template"),
        (dict(list(tiny_files().items())[:3]), "it has no model.safetensors"),
    ],
)
def test_another_kind_of_model_is_refused_before_its_weights_are_fetched(hub, files, why):
    hub.files = files
    with pytest.raises(ModelError, match=f"not a plain Llama-architecture .*{why}"):
        prepare(MODEL, print)
    assert not any(name.endswith(".safetensors") for name in hub.fetched)


def test_a_damaged_copy_says_which_folder_to_delete(hub, tmp_path):
    prepare(MODEL, print)
    (tmp_path / "lab--tiny" / "model.bin").write_bytes(b"")
    with pytest.raises(ModelError, match=r"could not be loaded .*delete .*lab--tiny"):
        complete(MODEL, HELLO)
