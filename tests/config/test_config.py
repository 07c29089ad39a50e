"""Parsing and validation of configs."""

from pathlib import Path

import pytest
from helpers import run_cli
from hypothesis import given
from hypothesis import strategies as st

from optbench.config.document import read_document
from optbench.config.experiment import parse_config
from optbench.core.settings import parse_number_list
from optbench.errors import InputError

BASE_CONFIG = {"budget": "50000", "functions": "[1, 2]", "dimensions": "[2]", "algorithms": "[opt-ia]"}


def build_yaml(line=""):
    """Return the base config with `line` appended, replacing any line with the same key."""
    other_lines = [f"{key}: {value}" for key, value in BASE_CONFIG.items() if not line.startswith(f"{key}:")]
    return "\n".join([*other_lines, line]) + "\n"


def parse_yaml(content):
    Path("c.yaml").write_bytes(content.encode() if isinstance(content, str) else content)
    return parse_config(read_document(Path("c.yaml"))).to_dict()


@pytest.mark.parametrize(
    ("variant", "canonical"),
    [
        *((f"budget: {number}", "") for number in ("5e4", "50_000", "50000.0", '"50000"', "'5e4'", "050000")),
        ("dimensions: 2", ""),
        ("dimensions: 2, 3", "dimensions: [2, 3]"),
        ("functions: 1-5", "functions: [1, 2, 3, 4, 5]"),
        ("functions: [f1, f8]", "functions: [1, 8]"),
        ("functions: 1,2,5 - 7", "functions: [1, 2, 5-7]"),
        ("suite: BBOB", ""),
        ("algorithms: {a: simulated_annealing, b: PSO}", "algorithms: {a: simulated-annealing, b: pso}"),
        ("algorithms: opt-ia", ""),
        ("algorithms: {opt-ia: }", ""),
        ("algorithms: {a: {use: Opt-IA, init: Sobol}}", "algorithms: {a: {use: opt-ia, init: sobol}}"),
        ("algorithms: {a: random_search}", "algorithms: [{a: random-search}]"),
        ("algorithms: {opt-ia: {alpha: 1e-3}}", "algorithms: [{use: opt-ia, alpha: 0.001}]"),
        (
            "algorithms: {a: &a {use: opt-ia, clones: 3}, b: {<<: *a, clones: 4}}",
            "algorithms: {a: {use: opt-ia, clones: 3}, b: {use: opt-ia, clones: 4}}",
        ),
    ],
)
def test_equivalent_spellings_give_the_same_config(variant, canonical):
    assert parse_yaml(build_yaml(variant)) == parse_yaml(build_yaml(canonical))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_windows_encodings_and_line_endings_are_read(encoding):
    content = build_yaml("algorithms: {免疫: opt-ia}")
    assert parse_yaml(content.replace("\n", "\r\n").encode(encoding)) == parse_yaml(content)


@pytest.mark.parametrize(
    ("line", "hint"),
    [
        *((f"budget: {number}", "budget") for number in ("0", "-1", ".inf", ".nan", "lots", "true", "2.5", "1e99")),
        *((f"functions: {numbers}", "1-24") for numbers in ("25", "0", "5-3", "20-30", "[]")),
        ("dimensions: [2, 4]", "2, 3, 5, 10, 20 and 40"),
        ("dimensions: 80", "2, 3, 5, 10, 20 and 40"),
        ("instances: 0", "instances 1-"),
        ("instances: 1-1000000000", "more than"),
        ("dimension: 2", "'dimensions'"),
        ("suite: bobb", "'bbob'"),
        ("algorithms: [opt-iaa]", "'opt-ia'"),
        ("algorithms: {a: {use: opt-ia, clone: 3}}", "'clones'"),
        ("algorithms: {a: {use: opt-ia, init: sobel}}", "'sobol'"),
        ("algorithms: {a: {use: opt-ia, gene_rate: 2}}", "less than or equal to 1"),
        ("algorithms: {a: opt-ia, a: opt-ia}", "twice"),
        ("algorithms: {a: {use: psoo}}", "'pso'"),
        ("algorithms: {a: {use: pso, particels: 30}}", "'particles'"),
        ("algorithms: [hopfield]", "These do: opt-ia"),
        ("algorithms: {ga: {code: ordinal}}", "real or binary"),
        ("algorithms: [opt-ia, opt-ia]", "twice"),
        ('algorithms: {"a\\e[31m": opt-ia}', "printable"),
        ('"budget": 1', "twice"),
        ("\tseed: 1", "spaces"),
        ("seed: !!python/object:os.system x", "not allowed"),
    ],
)
def test_invalid_value_error_reports_line_and_hint(line, hint):
    content = build_yaml(line)
    Path("c.yaml").write_text(content)
    message = run_cli("run", "c.yaml", code=2).stderr
    assert f"c.yaml, line {len(content.splitlines())}:" in message
    assert hint in message
    assert len(message.splitlines()) == 1
    assert not Path("results").exists()


ALIAS_BOMB = "a0: &a0 [1, 1]\n" + "".join(f"a{i}: &a{i} [{f'*a{i - 1}, ' * 9}]\n" for i in range(1, 12))


@pytest.mark.parametrize(
    ("content", "hint"),
    [
        (b"", "empty"),
        (b"- opt-ia", "key: value"),
        (b"algorithms: [opt-ia]", "`budget` is missing"),
        (b"budget: 1", "no algorithms"),
        (b"# caf\xe9", "UTF-8"),
        (b"a: &a [*a]", "nested"),
        pytest.param(b"[" * 5000, "nested", id="deep", marks=pytest.mark.integration),
        pytest.param(ALIAS_BOMB.encode(), "aliases", id="alias bomb"),
        pytest.param(b"#" * 2_000_000, "bytes", id="large"),
        (b"budget: 1\nrepeats: 1e9\nalgorithms: opt-ia", "trials"),
    ],
)
def test_invalid_file_is_rejected(content, hint):
    with pytest.raises(InputError, match=hint):
        parse_yaml(content)


@given(st.lists(st.tuples(st.integers(0, 99), st.integers(0, 5)), min_size=1), st.sampled_from([",", ", ", " "]))
def test_number_list_expands_ranges(spans, separator):
    variant = separator.join(f"{first}-{first + length}" if length else str(first) for first, length in spans)
    assert set(parse_number_list(variant)) == {n for first, length in spans for n in range(first, first + length + 1)}


@given(st.data())
def test_corrupted_config_is_parsed_or_rejected(tmp_path_factory, data):
    content = build_yaml("algorithms:\n  a: {use: opt-ia, init: sobol}\n  b: random-search")
    for _ in range(2):
        start = data.draw(st.integers(0, len(content)))
        noise = data.draw(st.text("[]{}:,-&*!?|<'\" \n\t~.0e9", max_size=4))
        content = content[:start] + noise + content[start + data.draw(st.integers(0, 8)) :]
    path = tmp_path_factory.mktemp("damaged") / "c.yaml"
    path.write_text(content)
    try:
        assert parse_config(read_document(path)).entries
    except InputError as error:
        assert str(error).startswith(str(path))
