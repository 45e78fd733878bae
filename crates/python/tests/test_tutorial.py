"""The tutorial's examples run in order, and what they assert holds."""

import re
from pathlib import Path

TUTORIAL = Path(__file__).parents[3] / "docs" / "tutorial.md"


def test_the_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    examples = re.findall(r"```python\n(.*?)```", TUTORIAL.read_text(), re.DOTALL)
    assert len(examples) == 6
    exec("\n".join(examples), {})
