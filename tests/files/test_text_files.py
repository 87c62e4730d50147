"""Delimited text and workbooks give the clean table, with an option only if it is ambiguous."""

import gzip
import re
import unicodedata
import warnings

import numpy as np
import pandas as pd
import pytest

import pyquant as pq
from support.tables import TRAIN

pytestmark = pytest.mark.filterwarnings("error")

CLEAN = TRAIN.to_csv(index=False, lineterminator="\n")
HEADER, *LINES = CLEAN.splitlines(keepends=True)
BODY = "".join(LINES)


@pytest.fixture
def read(tmp_path):
    def read(content, name="table.csv", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return pq.read_table(path, **options)

    return read


def assert_clean(frame):
    assert frame.to_dict("list") == TRAIN.to_dict("list")
    assert [dtype.kind for dtype in frame.dtypes] == [dtype.kind for dtype in TRAIN.dtypes]


def dated(layout):
    return TRAIN.to_csv(index=False, date_format=layout)


def grouped(marks):
    income = TRAIN["income"].map("{:,.2f}".format).str.translate(str.maketrans(",.", marks))
    return TRAIN.assign(income=income).to_csv(index=False, decimal=marks[1])


HARMLESS = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "blank lines": "\n" + CLEAN.replace("\n", "\n\n  \n"),
    "bare separators below": CLEAN + ",,,,,,,,\n" * 3,
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "empty first column": "".join(f",{line}" for line in [HEADER, *LINES]),
    "stray spaces": CLEAN.replace(",", " , "),
    "no-break spaces": CLEAN.replace(" ", "\xa0"),
    "decomposed accents": unicodedata.normalize("NFD", CLEAN),
    "every cell quoted": TRAIN.to_csv(index=False, quoting=1),
    "row names": TRAIN.to_csv(),
    "truth in capitals": CLEAN.replace("True", "TRUE").replace("False", "FALSE"),
    "year first with slashes": dated("%Y/%m/%d"),
}


@pytest.mark.parametrize("form", HARMLESS)
def test_harmless_differences(read, form):
    assert_clean(read(HARMLESS[form]))


def test_the_name_gives_the_separator_and_compression(read):
    assert_clean(read(gzip.compress(CLEAN.encode()), "table.CSV.GZ"))
    assert_clean(read(gzip.compress(CLEAN.replace(",", "\t").encode()), "table.tsv.gz"))


SAVED_OTHERWISE = {
    "semicolons": (TRAIN.to_csv(index=False, sep=";"), {"sep": ";"}),
    "tabs": (TRAIN.to_csv(index=False, sep="\t"), {"sep": "\t"}),
    "quoted semicolons": (TRAIN.to_csv(index=False, sep=";", quoting=1), {"sep": ";"}),
    "decimal commas": (
        TRAIN.to_csv(index=False, sep=";", decimal=","),
        {"sep": ";", "decimal": ","},
    ),
    "thousands commas": (grouped(",."), {"thousands": ","}),
    "thousands points": (grouped(".,"), {"decimal": ",", "thousands": "."}),
    "thousands spaces": (grouped("\xa0,"), {"decimal": ",", "thousands": " "}),
    "windows encoding": (CLEAN.encode("cp1252"), {"encoding": "cp1252"}),
    "unicode text": (CLEAN.encode("utf-16"), {"encoding": "utf-16"}),
    "title": ("Deaths in 2024\n\n" + CLEAN, {"skip": 2}),
    "padded title": ("Deaths in 2024,,,,,,,,\n" + CLEAN, {"skip": 1}),
    "two header rows": ("Who,,,,,,,,Weight\n" + CLEAN, {"skip": 1}),
    "units": (HEADER + ",years,,,,,,,\n" + BODY, {"skip_after_header": 1}),
    "totals": (CLEAN + "Total,7000,5000,9,,,,,180\n\n", {"skip_footer": 1}),
    "footnote": (CLEAN + "\nSource: the registry\n", {"skip_footer": 1}),
    "day first": (dated("%d/%m/%Y"), {"date_format": "%d/%m/%Y"}),
    "month first": (dated("%m/%d/%Y"), {"date_format": "%m/%d/%Y"}),
    "month name": (dated("%d %b %Y"), {"date_format": "%d %b %Y"}),
}


@pytest.mark.parametrize("form", SAVED_OTHERWISE)
def test_an_option_is_needed_only_where_a_file_is_ambiguous(read, form):
    content, options = SAVED_OTHERWISE[form]
    assert_clean(read(content, **options))
    if form not in ("windows encoding", "units"):
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*notes or totals are left out")
            assert_clean(read(content))
        return
    ((name, value),) = options.items()
    with pytest.raises((ValueError, pq.DataWarning), match=re.escape(f"{name}={value!r}")):
        read(content)


def test_a_cell_can_hold_a_long_document(read):
    assert read(f"text,y\n{'word ' * 40_000},0\nshort,1\n")["y"].tolist() == [0, 1]


def test_numbers_that_can_be_read_in_two_ways_are_refused(read):
    with pytest.raises(ValueError, match="two ways"):
        read("a;b\n1,234;x\n2,500;y\n")


def test_dates_as_groups_are_in_order_of_time(read):
    days = read("day\n31/01/2024\n02/03/2024\n15/12/2023\n", categorical="day")["day"]
    assert days.cat.categories.tolist() == ["15/12/2023", "31/01/2024", "02/03/2024"]


def test_a_hidden_sheet_is_passed_over(tmp_path):
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        TRAIN[:5].to_excel(book, sheet_name="old", index=False)
        TRAIN.to_excel(book, sheet_name="new", index=False)
        book.book.active, book.sheets["old"].sheet_state = 1, "hidden"
    assert_clean(pq.read_table(tmp_path / "book.xlsx"))


def test_ambiguous_dates_name_both_readings(read):
    with pytest.warns(pq.DataWarning, match="%d/%m/%Y' or date_format='%m/%d/%Y"):
        assert read("day\n01/02/2024\n03/04/2024\n")["day"].tolist() == ["01/02/2024", "03/04/2024"]


@pytest.mark.parametrize("count", [3, 900])
def test_points_between_semicolons_are_not_guessed_to_be_decimal_marks(read, count):
    text = "a;b\n" + "".join(f"12.{500 + i % 400};x\n987;y\n" for i in range(count))
    with pytest.raises(ValueError, match=r"'a' has numbers such as '12\.\d+'.* two ways"):
        read(text)
    assert read(text, decimal=",")["a"][0] == 12500
    assert read(text + "0.25;z\n")["a"][0] == read(text.replace(";", ","))["a"][0] == 12.5


def test_a_point_is_no_decimal_mark_in_a_file_of_decimal_commas(read):
    assert read("a;b\n1.234;0,5\n987;1,5\n")["a"].tolist() == [1234, 987]


@pytest.mark.parametrize(
    "names",
    [["NA", "Stroke"], ["None", "Mild"], ["NA", "None"], ["01", "1"], ["007", "010"], ["+", "-"]],
    ids=str,
)
def test_names_and_codes_survive_without_options(read, names):
    assert read("\n".join(["label", *names]))["label"].tolist() == names


def test_codes_that_are_one_number_are_reported(read):
    content = "code\n1.1\n1.10\n2\n10\n"
    with pytest.warns(pq.DataWarning, match=r"'1.1', '1.10'.*categorical='code'"):
        read(content)
    codes = read(content, categorical="CODE")["code"]
    assert codes.cat.categories.tolist() == ["1.1", "1.10", "2", "10"]


def test_long_ids_keep_every_digit(read):
    assert read("id\n12345678901234567891\n1\n")["id"].tolist() == ["12345678901234567891", "1"]


def test_numbers_are_exact(read):
    values = np.random.default_rng(0).normal(size=500) * 1e-5
    assert read("\n".join(["x", *map(str, values)]))["x"].tolist() == values.tolist()


def test_every_cell_as_typed(read):
    frame = read("a,b,c\nY,.,01\n,NA,1.10\n", text=True)
    assert frame.fillna("(empty)").to_numpy().tolist() == [
        ["Y", ".", "01"],
        ["(empty)", "NA", "1.10"],
    ]


def test_missing_numbers(read):
    assert read("a,b\n1,NA\nNaN,2\n.,\n").isna().sum().tolist() == [2, 2]
    assert read("a,b\n-99,dk\n-99.0,x\n3,y\n", missing=[-99, "dk"]).isna().sum().tolist() == [2, 1]
    with pytest.warns(pq.DataWarning, match=r"'\?', '#DIV/0!' counts as missing"):
        assert read("a\n1.5\n?\n#DIV/0!\n")["a"].sum() == 1.5
    assert read("a\nTRUE\nNA\nFALSE\n")["a"].tolist() == [True, pd.NA, False]


def test_a_word_among_numbers_is_reported_but_a_scale_is_not(read):
    with pytest.warns(pq.DataWarning, match=r"'temp'.*'about 38', first in row 151"):
        read(CLEAN + "Malaria,4,about 38,1,yes,True,2024-01-01,North,1\n")
    assert read("parity\n" + "0\n1\n2\n3+\n" * 20)["parity"].nunique() == 4


def test_empty_rows_inside_the_table_are_counted(read):
    with pytest.warns(pq.DataWarning, match="1 empty row"):
        assert_clean(read(HEADER + LINES[0] + ",,,,,,,,\n" + "".join(LINES[1:])))
    with pytest.warns(pq.DataWarning, match="2 empty row"):
        read("score\n0.1\n\n\n0.2\n")


def test_quotes(read):
    assert read('a,b\n"x,\n""y""",1\n')["a"].tolist() == ['x,\n"y"']
    tweets = 'a\tb\n1\t"so" good\n2\t"bad\n'
    assert read(tweets, "table.tsv")["b"].tolist() == ['"so" good', '"bad']
    for stray in ('"5" tall"', '"5\\" tall"'):
        table = read(f'"id","fever","text"\n"b","no","x"\n"a","yes",{stray}\n"c","no","y"\n')
        assert table["fever"].tolist() == ["no", "yes", "no"]


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ("", "a.csv", "is empty"),
        (HEADER, "a.csv", "no rows"),
        (CLEAN[:-20], "a.csv", "Line 151 .* has 7 cells"),
        ("a,b\n1,2\n1,2,3\n", "a.csv", "Line 3 .* has 3 cells"),
        ('a,b,c,d\n1,"x,1,1\n2,y,2,2\n"3,4",z,3,3\n', "a.csv", "quote|cells"),
        ("a,a\n1,2\n", "a.csv", "Several columns are named 'a'"),
        (gzip.compress(CLEAN.encode())[:-50], "a.csv.gz", "damaged"),
    ],
    ids=range(7),
)
def test_broken_files(read, content, name, message):
    with pytest.raises(ValueError, match=message):
        read(content, name)


def test_only_local_files_are_read(tmp_path):
    with pytest.raises(ValueError, match="is a URL"):
        pq.read_table(tmp_path.as_uri() + "/table.csv")
    with pytest.raises(FileNotFoundError, match=r"no file .*absent\.csv"):
        pq.read_table(tmp_path / "absent.csv")
    with pytest.raises(IsADirectoryError):
        pq.read_table(tmp_path)


@pytest.mark.parametrize(
    "options", [{"sep": ";;"}, {"encoding": "klingon"}, {"thousands": "x"}, {"skip": -1}], ids=str
)
def test_bad_options(read, options):
    with pytest.raises(ValueError, match=next(iter(options))):
        read(CLEAN, **options)


def test_workbook_with_notes_and_a_title(tmp_path):
    path = tmp_path / "book.xlsx"
    with pd.ExcelWriter(path) as writer:
        pd.DataFrame({"Read me": ["Deaths in 2024"]}).to_excel(
            writer, sheet_name="Notes", index=False
        )
        TRAIN.to_excel(writer, sheet_name="Data", index=False, startrow=2, startcol=1)
        writer.sheets["Data"]["A1"] = "Table 1"
    assert_clean(pq.read_table(path))
    with pytest.raises(ValueError, match="only 'Notes', 'Data'"):
        pq.read_table(path, sheet="Sheet1")
    assert_clean(pq.read_table(path, sheet="Data", skip=2))
    assert_clean(pq.read_table(path, sheet="Data", skip=2, decimal=",", thousands="."))


def test_workbook_cells_as_typed(tmp_path):
    cells = ["NA", "01", 1, True, 0, False, 1.5, "1.10"]
    pd.DataFrame({"label": cells}).to_excel(tmp_path / "book.xlsx", index=False)
    typed = pq.read_table(tmp_path / "book.xlsx", text=True)["label"].tolist()
    assert typed == ["NA", "01", "1", "TRUE", "0", "FALSE", "1.5", "1.10"]


SIGNED = np.arange(-20, 20) / 100


@pytest.mark.parametrize("minus", ["\u2212", "\u2013", "\uff0d"])
def test_a_typeset_minus_is_a_minus(read, minus):
    text = "x;y\n" + "".join(f"{x};{x / 1e6}\n" for x in SIGNED).replace("-", minus)
    expected = {"x": list(SIGNED), "y": list(SIGNED / 1e6)}
    assert read(text, sep=";").to_dict("list") == expected
    assert read(text.replace(".", ","), sep=";", decimal=",").to_dict("list") == expected
    assert read(text.replace(".", ",")).to_dict("list") == expected


@pytest.mark.parametrize(
    ("negative", "positive", "scale"),
    [
        ("({})", "{}", 1),
        ("(${})", "${}", 1),
        ("{}-", "{}", 1),
        ("-{}%", "{}%", 0.01),
        ("-{} €", "{} €", 1),
    ],
)
def test_numbers_for_display_are_numbers(read, negative, positive, scale):
    cells = [(negative if x < 0 else positive).format(abs(x)) for x in SIGNED]
    frame = read("x,y\n" + "".join(f"{cell},{at % 2}\n" for at, cell in enumerate(cells)))
    assert frame["x"].tolist() == pytest.approx(SIGNED * scale)


def test_a_few_grades_with_signs_stay_text(read):
    grades = ["1", "1-", "2+", "2-", "(3)"] * 10
    assert read("x\n" + "\n".join(grades))["x"].tolist() == grades


def test_a_table_of_measurements_can_be_edited(tmp_path):
    path = tmp_path / "long.csv"
    path.write_text("a,b\n" + "".join(f"{n}.5,{n}\n" for n in range(1, 700)))
    table = pq.read_table(path)
    table.loc[3, "a"] = 0.25
    assert table.a[2:5].tolist() == [3.5, 0.25, 5.5]


def test_a_character_split_between_two_cells_is_no_utf8(tmp_path):
    path = tmp_path / "split.csv"
    path.write_bytes(b"a,b\n" + b"one,two\n" * 150_000 + b"x\xc3,1\n\xa9y,2\n")
    with pytest.raises(ValueError, match="not utf-8 text"):
        pq.read_table(path)


LATE_LINES = {
    "none": [],
    "gaps": ["b,NA,1.10,007", "b,,2.5,1", "b, -99 ,2.5,1"],
    "a typed gap": ["b,n/a,1.5,1"],
    "an empty row": [",,,", "b,1.5,1.5,1"],
    "the header again": ["site,x,code,count", "b,1.5,1.5,1"],
    "a total": ["Total,1.5,2.5,3"],
    "a note": ["Source: a registry,,,"],
}


@pytest.mark.parametrize("late", LATE_LINES.values(), ids=LATE_LINES)
def test_a_long_file_of_measurements_is_read_as_a_short_one_is(read, late):
    rows = [f"{'a' * 900},{i / 8 - 9},{i}.10,{i}" for i in range(1300)]
    text = "\n".join(["site,x,code,count", *rows, *late, ""])
    texts, said = (text, text.replace("a" * 900, "a")), []
    for own in texts:
        with warnings.catch_warnings(record=True, action="always") as raised:
            said.append((read(own, text="code", missing=-99), [str(w.message) for w in raised]))
    (long, of_long), (short, of_short) = said
    assert of_long == of_short
    pd.testing.assert_frame_equal(long.drop(columns="site"), short.drop(columns="site"))
    assert long["x"][:1300].tolist() == [i / 8 - 9 for i in range(1300)]
    assert long["code"][7] == "7.10"
    long.loc[0, "x"] = 1.0  # Arrow's own memory would be read-only


def test_a_stray_quote_above_many_wide_rows_is_an_ordinary_character(read):
    rows = [f"{i},fever,{'a' * 900}" for i in range(300)]
    rows[2] = rows[2].replace("fever", '"fever he said')
    table = read("\n".join(["id,note,more", *rows, ""]))
    assert table["note"].tolist() == ["fever"] * 2 + ['"fever he said'] + ["fever"] * 297
    rows[2] = rows[2].replace("fever", "fever,")
    with pytest.raises(ValueError, match=r"quote mark .*may be unclosed"):
        read("\n".join(["id,note,more", *rows, ""]))


def test_a_long_file_keeps_rows_that_say_na_throughout(read):
    rows = [f"{i / 7},{i / 9}" for i in range(40_000)]
    rows[700] = rows[-1] = "NA,NA"
    table = read("\n".join(["p,q", *rows, ""]))
    assert len(table) == 40_000
    assert table.index[table["p"].isna()].tolist() == [700, 39_999]
