import runpy
from pathlib import Path

import pytest

FENCE = "`" * 32


@pytest.mark.parametrize(("page", "status"), [("<p><em>one</em> two</p>", 0), ("<p>one two three</p>", 1)])
def test_script_fails_when_a_word_is_lost(tmp_path, monkeypatch, capsys, page, status):
    spec = tmp_path / "spec.txt"
    spec.write_text(f"Prose.\n\n{FENCE} example\n*one*→two\n.\n{page}\n{FENCE}\n", encoding="utf-8")
    monkeypatch.setattr("sys.argv", ["check_spec_examples.py", str(spec)])
    assert runpy.run_path(str(Path(__file__).parents[2] / "scripts/check_spec_examples.py"))["main"]() == status
    assert capsys.readouterr().out.count(f": {1 - status} of 1") == 5
