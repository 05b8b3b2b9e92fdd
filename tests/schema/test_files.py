import codecs

import pytest

from abreast.schema import files
from abreast.schema.config import read_config
from abreast.schema.errors import InputError
from abreast.schema.results import read_results

CONFIG = 'suites = ["modèles à part"]\nsetup = """\na\nb"""\n[targets.cpu]\nengine = "iree"\n'


@pytest.mark.parametrize(
    "content",
    [
        codecs.BOM_UTF8 + CONFIG.encode(),
        CONFIG.replace("\n", "\r\n").encode(),
        CONFIG.replace("\n", "\r\n").encode("utf-16"),
        codecs.BOM_UTF16_BE + CONFIG.encode("utf-16-be"),
        CONFIG.encode("utf-32"),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, content):
    (tmp_path / "é x.toml").write_bytes(content)
    config = read_config(tmp_path / "é x.toml")
    assert (config.suites, config.setup) == (["modèles à part"], "a\nb")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CONFIG.encode("cp1252"), r"line 1 is not valid UTF-8\. Save it as UTF-8"),
        (b"a\0=\x001\0", "UTF-16 with no byte-order mark"),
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
        (b'[targets.a]\nengine = "ire"', r'targets.a.engine cannot be "ire"\. Did you mean "iree"\?'),
        (
            b'[targets.a]\nengine = "iree"\nthreads = [1, "4"]',
            r'threads\[1\] cannot be "4"\. It must be a whole number',
        ),
        (b"[targets.a]", r'\[targets.a\] lacks the key "engine"\. Add it'),
        (b'suites = [{ git = "url" }]', 'lacks the key "rev"'),
        (b'[targets.a]\nengine = "iree"\nbudget = nan', "budget cannot be NaN"),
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


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_rewritten_file_keeps_its_line_ends_and_its_link(tmp_path, encoding):
    (tmp_path / "real").write_bytes("a = 1\r\n".encode(encoding))
    (tmp_path / "link").symlink_to("real")
    files.rewrite(tmp_path / "link", "a = 2\n")
    assert (tmp_path / "real").read_bytes() == b"a = 2\r\n"


@pytest.mark.parametrize(
    ("written", "text"),
    [(r"a\udcff", "a\ufffd"), (r"\uD83D\ud83d\uDE00", "\ufffd😀"), (r"\\ud800", r"\ud800"), (r"\\\ud800", "\\\ufffd")],
)
def test_half_a_surrogate_pair_in_json_becomes_a_replacement_character(written, text):
    assert files.parse_json(f'{{"{written}": "{written}"}}', "a file") == {text: text}
