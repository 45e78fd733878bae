"""A program that was written against the release still finds its names and arguments."""

from pathlib import Path

import pytest
from interface import broken_lines, describe, describe_package

RELEASED = Path(__file__).with_name("released_interface.txt").read_text().splitlines()


def test_every_released_name_and_signature_is_kept():
    assert broken_lines(RELEASED, describe_package()) == []


@pytest.mark.parametrize(
    "later",
    [
        "f(renamed, /, b, c=1, *, d=None)",
        "f(a, b, c=1, d=None)",
        "f(a, /, b=0, c=1, e=2, *, g=3, d=None, **more)",
    ],
)
def test_a_signature_may_grow(later):
    assert broken_lines(["f(a, /, b, c=1, *, d=None)"], [later]) == []


@pytest.mark.parametrize(
    "later",
    [
        "g(a, /, b, c=1, *, d=None)",
        "f",
        "f(a, /, b, c=1)",
        "f(a, /, b, c=1, **ignored)",
        "f(a, /, renamed, c=1, *, d=None)",
        "f(a, b, /, c=1, *, d=None)",
        "f(a, /, b, *, c=1, d=None)",
        "f(a, /, b, e=0, c=1, *, d=None)",
        "f(a, /, b, c, *, d=None)",
        "f(a, /, b, c=2, *, d=None)",
        "f(a, /, b, c=1, *, d=None, needed)",
    ],
)
def test_a_signature_that_loses_a_call_is_caught(later):
    released = ["f(a, /, b, c=1, *, d=None)"]
    assert broken_lines(released, [later]) == released


def test_a_class_that_loses_a_base_or_a_member_is_caught():
    class Before(KeyError):
        code: int

        def retry(self): ...

    class After(LookupError):
        retry = property()

    lost = broken_lines(describe("E", Before), describe("E", After))
    assert lost == ["E inherits KeyError", "E.code", "E.retry()"]
