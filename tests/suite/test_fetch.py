import pytest

from abreast.schema.errors import InputError
from tests.suite.host import Host, sha256
from tests.support import abreast, benchmark, fetch, model, project

ON_THE_HUB = 'mlir = "hf://org/name@main/sub/model.mlir"'


def external(name):
    """An ONNX model whose one tensor lies in this file."""
    import onnx

    tensor = onnx.TensorProto(name="w", data_location=onnx.TensorProto.EXTERNAL)
    tensor.external_data.add(key="location", value=name)
    return onnx.ModelProto(graph=onnx.GraphProto(initializer=[tensor])).SerializeToString()


@pytest.mark.engines
def test_a_newer_file_on_the_hub_is_never_hidden_by_the_cache(host, next_run, tmp_path):
    found = benchmark(tmp_path, ON_THE_HUB)
    for content in (b"old", b"new"):
        host.publish("org/name", {"sub/model.mlir": content})
        next_run()
        assert fetch(found).program.modules[0].file.path.read_bytes() == content
        assert fetch(found).digests == {"hf://org/name@main/sub/model.mlir": sha256(content)}
    assert len(host.downloads) == 2


@pytest.mark.engines
def test_both_sides_of_a_run_get_the_same_revision(host, tmp_path):
    found = benchmark(tmp_path, ON_THE_HUB)
    host.publish("org/name", {"sub/model.mlir": b"old"})
    before = fetch(found)
    host.publish("org/name", {"sub/model.mlir": b"new"})
    assert fetch(found) == before


@pytest.mark.engines
def test_a_pinned_file_needs_no_network_once_it_is_here(host, next_run, tmp_path):
    found = benchmark(tmp_path, ON_THE_HUB.replace("main", host.publish("org/name", {"sub/model.mlir": b"x"})))
    fetch(found)
    next_run()
    host.log.clear()
    assert fetch(found).program.modules[0].file.path.read_bytes() == b"x"
    assert host.log == []


def test_a_hugging_face_id_brings_its_config_and_one_set_of_weights(host, tmp_path):
    shards = ["model.safetensors.index.json", *(f"model-0000{n}-of-00002.safetensors" for n in (1, 2))]
    others = ["pytorch_model.bin", "onnx/model.onnx", "model.fp16.safetensors", "README.md"]
    host.publish("org/name", {name: name.encode() for name in ["config.json", *shards, *others]})
    folder = fetch(benchmark(tmp_path, 'huggingface = "org/name"')).program.recipe.folder.path
    assert {file.name for file in folder.iterdir()} == {"config.json", *shards}


def test_a_repository_with_no_weights_is_refused_rather_than_seeded(host, tmp_path):
    host.publish("org/name", {"config.json": b"{}"})
    with pytest.raises(InputError, match="has no weights"):
        fetch(benchmark(tmp_path, 'huggingface = "org/name"'))


@pytest.mark.engines
def test_the_token_opens_a_gated_model_and_goes_to_the_hub_alone(host, tmp_path, monkeypatch):
    host.token, host.storage = "hf_secret", Host()
    host.publish("org/name", {"w.irpa": b"weights"})
    found = benchmark(tmp_path, 'mlir = "m.mlir"\nweights.model = "hf://org/name/w.irpa"', m_mlir="")
    with pytest.raises(InputError, match="set HF_TOKEN"):
        fetch(found)
    monkeypatch.setenv("HF_TOKEN", "hf_secret")
    assert fetch(found).program.weights["model"][0].path.read_bytes() == b"weights"
    host.storage.close()
    assert host.storage.log
    assert "hf_secret" not in repr(host.storage.log)


def test_a_compile_alone_does_not_download_an_mlir_models_weights(host, tmp_path):
    fetch(benchmark(tmp_path, 'mlir = "m.mlir"\nweights.model = "hf://org/name/w.irpa"', m_mlir=""), to_run=False)
    assert host.log == []


def test_a_misspelt_file_on_the_hub_gets_a_suggestion(host, tmp_path):
    host.publish("org/name", {"sub/models.mlir": b""})
    with pytest.raises(InputError, match=r'models/m/model.toml: mlir: .* Did you mean "sub/models.mlir"'):
        fetch(benchmark(tmp_path, ON_THE_HUB))


@pytest.mark.engines
def test_a_renamed_repository_is_followed(host, tmp_path):
    host.publish("org/name", {"m.onnx": b"model"})
    assert fetch(benchmark(tmp_path, 'onnx = "hf://org/old/m.onnx"')).program.file.path.read_bytes() == b"model"


@pytest.mark.engines
def test_a_url_keeps_its_files_name(host, tmp_path):
    host.files["/a%20b.mlir?v=1"] = b"x"
    found = benchmark(tmp_path, f'mlir = {{ url = "{host.url}/a%20b.mlir?v=1", sha256 = "{sha256(b"x").upper()}" }}')
    assert fetch(found).program.modules[0].file.path.name == "a b.mlir"


@pytest.mark.slow
def test_an_onnx_file_on_the_hub_brings_its_external_data(host, tmp_path):
    host.publish("org/name", {"onnx/m.onnx": external("m.onnx_data"), "onnx/m.onnx_data": b"weights"})
    path = fetch(benchmark(tmp_path, 'onnx = "hf://org/name/onnx/m.onnx"')).program.file.path
    assert path.with_name("m.onnx_data").read_bytes() == b"weights"


@pytest.mark.engines
def test_external_data_cannot_be_written_outside_its_folder(host, tmp_path):
    host.publish("org/name", {"m.onnx": external("../x"), "../x": b"weights"})
    with pytest.raises(InputError, match="outside its folder"):
        fetch(benchmark(tmp_path, 'onnx = "hf://org/name/m.onnx"'))


@pytest.mark.slow
def test_external_data_outside_the_models_folder_is_part_of_its_digest(tmp_path):
    found = benchmark(tmp_path, 'onnx = "../../m.onnx"')
    (tmp_path / "m.onnx").write_bytes(external("data"))
    digests = set()
    for content in (b"one", b"two"):
        (tmp_path / "data").write_bytes(content)
        digests.add(fetch(found).program.file.digest)
    assert len(digests) == 2


@pytest.mark.parametrize(
    ("toml", "message"),
    [
        ('mlir = "modle.mlir"', 'models/m/model.toml: mlir: there is no file "modle.mlir". Did you mean "model.mlir"?'),
        (
            'mlir = "model.mlir"\ninputs = ["2x3xf33"]',
            'models/m/model.toml: inputs: "2x3xf33" has no known element type',
        ),
        ('mlir = "s3://bucket/m.mlir"', "Write an address that starts with https:// or hf://."),
    ],
)
def test_a_wrong_file_in_head_is_refused_before_any_work(tmp_path, toml, message):
    project(tmp_path, model("m", toml, model_mlir=""))
    assert message in abreast("run", "--target=cpu", "--out=r.json", cwd=tmp_path, status=2).stderr


def test_mlir_with_a_byte_order_mark_is_refused_for_that(tmp_path):
    found = benchmark(tmp_path, 'mlir = "saved.mlir"')
    (found.folder / "saved.mlir").write_text("module {}", "utf-8-sig")
    with pytest.raises(InputError, match=r"mlir: saved\.mlir has a byte-order mark"):
        fetch(found)
