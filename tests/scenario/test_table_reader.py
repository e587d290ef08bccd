"""The table reader by itself, as image lists and device profiles use it."""

import pytest

from splitbed.scenario.tables import open_table


def listing(path):
    return open_table(path, lambda cells: "path" in cells)


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("path,label\n#1.png,total\nb c.png,NA\n", [2, 3]),
        ("#1.png,total\nb c.png,NA", [1, 2]),
        ('\ufeffScans, May\r\n\r\npath;label\r\n"#1.png"; total\r\n;\r\n# "odd\r\nb c.png;NA;\r\n', [4, 7]),
        ("path\tlabel\n#1.png\ttotal\npath\tlabel\nb c.png\tNA \n".encode("utf-16"), [2, 4]),
    ],
)
def test_text_stays_text_and_rows_keep_their_lines(text, lines, write):
    rows = dict(listing(write("list.csv", text)).rows())
    assert rows == dict(zip(lines, [["#1.png", "total"], ["b c.png", "NA"]], strict=True))


def test_a_single_column_is_not_split_at_spaces(write):
    assert list(listing(write("list.csv", "a b.png\nc.png\n")).rows()) == [(1, ["a b.png"]), (2, ["c.png"])]


def test_columns_are_found_whatever_their_case(write):
    table = listing(write("list.csv", "path,Class Name\n"))
    assert (table.column("label", "class_name"), table.column("split"), list(table.rows())) == (1, None, [])


def test_a_fault_deep_in_a_long_table_names_its_line(write, problems):
    table = listing(write("list.csv", "path,label\n" + "a,b\n\n" * 60_000 + "a,b,c\n"))
    assert ":120002: more values than the 2 columns" in problems(list, table.rows())[0]
