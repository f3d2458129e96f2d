from absynth_example import Pencil, Specks

from absynth_dsl.conformance import check


def test_pencil():
    check(Pencil())


def test_specks():
    check(Specks(share=0.1))
