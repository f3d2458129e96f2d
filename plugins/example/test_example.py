from absynth_example import Csv, Pencil, Row, Specks

from absynth_dsl.conformance import check


def test_pencil():
    check(Pencil())


def test_specks():
    check(Specks(share=0.1))


def test_row():
    check(Row(gap=5))


def test_csv():
    check(Csv())
