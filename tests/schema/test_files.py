import codecs

import pytest

from abreast.schema import files
from abreast.schema.errors import InputError
from abreast.schema.results import read_results
from abreast.schema.settings.config import read_config

CONFIG = 'suites = ["modèles à part"]\nsetup = """\na\nb"""\n[targets.cpu]\nengine = "iree"\n'


@pytest.mark.parametrize(
    "content",
    [
        codecs.BOM_UTF8 + CONFIG.encode(),
        CONFIG.replace("\n", "\r\n").encode(),
        CONFIG.replace("\n", "\r\n").encode("utf-16"),
        codecs.BOM_UTF16_BE + CONFIG.encode("utf-16-be"),
        CONFIG.encode("utf-16-le"),
        CONFIG.encode("utf-32"),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, content):
    (tmp_path / "é x.toml").write_bytes(content)
    config = read_config(tmp_path / "é x.toml")
    assert (config.suites, config.setup) == (["modèles à part"], "a\nb")


def test_a_byte_order_mark_is_noticed_in_every_encoding():
    assert all(files.has_byte_order_mark("a b".encode(encoding)) for encoding in ("utf-8-sig", "utf-16", "utf-32"))
    assert not files.has_byte_order_mark(b"ML\xefR\0")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CONFIG.encode("cp1252"), r"line 1 is not valid UTF-8\. Save it as UTF-8"),
        (b"a = 1\0", "NUL characters"),
        ("# Ċ\n# a".encode("utf-16")[:-1], "line 2 is not valid UTF-16"),
        (b"[targets.a\n", r"not valid TOML: .*line 1"),
        (b"a = " + b"[" * 100_000, "nested too deeply"),
        (b"#" * (files.MAX_TEXT_BYTES + 1), "larger than the limit of 4 MiB"),
        ("format =\xa01".encode(), r"line 1, column 9\)\. Replace the no-break space \(U\+00A0\) there"),
        ("\nsetup = “make”".encode(), "Replace the left double quotation mark"),
        (b"```toml\nformat = 1\n```", "Correct the syntax at '```toml'"),
        (b"format = 2", "Upgrade abreast"),
        (b'format = "1"', "It must be 1, with no quotes"),
        (
            b'[targets.mi300]\nengine = "iree"\nchips = 1',
            r'\[targets.mi300\] has no key "chips"\. Did you mean "chip"\?',
        ),
        (b'[targets.a]\nengine = "ire"', r'targets.a.engine: there is no engine "ire"\. Did you mean "iree"\?'),
        (
            b'[targets.a]\nengine = "iree"\nthreads = [1, "4"]',
            r'threads\[1\] cannot be "4"\. It must be a whole number',
        ),
        (b"[targets.a]", r'\[targets.a\] lacks the key "engine"\. Add it'),
        (b'suites = [{ git = "url" }]', 'lacks the key "rev"'),
        (b'[targets.a]\nengine = "iree"\nbudget = nan', "budget cannot be NaN"),
        (b'[targets.a]\nengine = "iree"\nshards = 0', r"shards cannot be 0\. It must be at least 1\."),
        (b'[targets.a]\nengine = "iree"\nmeasure = "no"', r"It must be true or false\."),
        (b"targets = 1", r"targets cannot be 1\. It must be a table\."),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_config_gets_its_file_key_and_fix_named(tmp_path, content, message):
    (tmp_path / "abreast.toml").write_bytes(content)
    with pytest.raises(InputError, match=f"abreast.toml: .*{message}"):
        read_config(tmp_path / "abreast.toml")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"tool": "abreast", "target": "t", "benchm', "cut short"),
        (" \n", "the file is empty"),
        ('// Made by hand\n{"tool": "x"}', "Correct the syntax at '// Made by hand'"),
        ("[" * 100_000, "nested too deeply"),
        ('{"tool": "abreast", "target": "t", "benchmarks": [{"id": "a"}]}', r'benchmarks\[0\] lacks the key "model"'),
        ('{"format": 7}', "Upgrade abreast"),
    ],
    ids=lambda value: value[:20],
)
def test_a_wrong_results_file_is_named(tmp_path, content, message):
    (tmp_path / "results.json").write_text(content)
    with pytest.raises(InputError, match=f"results.json: .*{message}"):
        read_results(tmp_path / "results.json")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
def test_a_rewritten_file_keeps_its_encoding_line_ends_permissions_and_link(tmp_path, encoding):
    real = tmp_path / "real"
    real.write_bytes("é = 1\r\n".encode(encoding))
    real.chmod(0o640)
    (tmp_path / "link").symlink_to("real")
    files.rewrite(tmp_path / "link", "é = 2\n")
    assert real.read_bytes() == "é = 2\r\n".encode(encoding)
    assert real.stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize(("before", "text"), [(b"caf\xe9", "a"), (b"a", "caf\udce9")])
def test_a_file_that_cannot_be_rewritten_is_left_as_it_was(tmp_path, before, text):
    (tmp_path / "file").write_bytes(before)
    with pytest.raises(InputError, match="file: "):
        files.rewrite(tmp_path / "file", text)
    assert (tmp_path / "file").read_bytes() == before


@pytest.mark.parametrize("text", [r'{"name": "a\udcff"}', r'{"\uD83D\ud83d\uDE00": 1}', r'["\\\ud800"]'])
def test_half_a_surrogate_pair_in_json_is_refused(text):
    with pytest.raises(InputError, match=r"a file: .*\\ud.* half a surrogate pair"):
        files.parse_json(text, "a file")


def test_a_whole_surrogate_pair_in_json_is_a_character():
    assert files.parse_json(r'["\ud83d\uDE00", "\\ud800"]', "a file") == ["😀", r"\ud800"]
