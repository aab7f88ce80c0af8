"""The docs name only things that exist, and their generated tables are current."""

import importlib
import re
import runpy
from pathlib import Path

import numpy as np
import pytest
import soundfile

from speaker_localization.cli.main import verbs
from speaker_localization.files.parameters import preset_names
from speaker_localization.files.shipped import DATA

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def test_the_tables_of_settings_match_the_declarations():
    script = runpy.run_path(str(ROOT / "dev" / "write_parameters.py"))
    for page, sections in script["PAGES"].items():
        assert script["tables"](sections) in (ROOT / "docs" / page).read_text()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_every_page_and_preset_is_listed():
    readme, parameters = PAGES[0].read_text(), (ROOT / "docs" / "parameters.md").read_text()
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []
    assert [name for name in preset_names() if f"`{name}`" not in parameters] == []


def test_the_names_that_examples_import_exist():
    text = "\n".join(page.read_text() for page in PAGES)
    imports = re.findall(r"^from (speaker_localization\S*) import (.+)$", text, re.MULTILINE)
    names = [(module, name) for module, listed in imports for name in listed.split(", ")]
    assert len(names) > 8
    assert [n for module, n in names if not hasattr(importlib.import_module(module), n)] == []


def example(page, language, holding):
    blocks = re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)
    return next(block for block in blocks if holding in block)


def test_the_library_example_prints_the_demos_three_speakers(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    soundfile.write("recording.wav", *soundfile.read(DATA / "demo.flac"))
    exec(example("library.md", "python", "Localizer"), {})
    assert {line.split()[1] for line in capsys.readouterr().out.splitlines()} == {"1", "2", "3"}


def test_the_positions_example_places_both_talkers(tmp_path, monkeypatch, capsys):
    pytest.importorskip("pyroomacoustics")
    monkeypatch.chdir(tmp_path)
    Path("scene.yaml").write_text(example("positions.md", "yaml", "talkers"))
    verbs(["simulate", "scene.yaml", "--out", "room"], standalone_mode=False)
    exec(example("positions.md", "python", "Fuser"), {})
    last = capsys.readouterr().out.splitlines()[-1]
    places = sorted((float(x), float(y)) for x, y in re.findall(r"\(([\d.]+), ([\d.]+)", last))
    np.testing.assert_allclose(places, [(2.6, 2.9), (3.7, 2.7)], atol=0.1)


def test_shipped_audio_stays_under_four_megabytes():
    assert 0 < sum(path.stat().st_size for path in DATA.rglob("*.flac")) < 4_000_000
