"""Every public item has a docstring, and the examples in those hold."""

import doctest
import inspect

import pyarrow
import pyarrow.compute
import pytest

import bifolio


def public_items():
    for name in bifolio.__all__:
        item = getattr(bifolio, name)
        yield name, item
        for member, own in vars(item).items():
            is_ours = inspect.isroutine(own) or inspect.isgetsetdescriptor(own)
            if is_ours and not member.startswith("_"):
                yield f"{name}.{member}", own


DOCS = {name: item.__doc__ or "" for name, item in public_items()}


def test_every_public_item_has_a_docstring():
    assert "Readable.num_rows" in DOCS and "Store.append" in DOCS
    assert [name for name, text in DOCS.items() if not text] == []


@pytest.mark.parametrize("name", [name for name, text in DOCS.items() if ">>>" in text])
def test_the_examples_hold(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    modules = {"bifolio": bifolio, "pyarrow": pyarrow}
    examples = doctest.DocTestParser().get_doctest(DOCS[name], modules, name, None, None)
    assert doctest.DocTestRunner().run(examples).failed == 0
