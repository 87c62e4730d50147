import re

import numpy as np
import pandas as pd
import pytest
from numpy import nan
from numpy.testing import assert_allclose, assert_array_equal

import pyquant as pq
from pyquant import epi
from pyquant.epi.demography import Possible
from support.data import real_path, real_table

pytestmark = pytest.mark.filterwarnings("error::pyquant.PyquantWarning")

WHO_2012 = "ID,fever,cough\n007,Y,\nNA,,.\nc,.,Y\n"
WHO_2016 = "ID,fever,cough\n007,y,n\nNA,n,-\nc,,Y\n"


@pytest.fixture
def read(tmp_path):
    def read_text(text, *args, **options):
        (tmp_path / "deaths.csv").write_text(text, encoding="utf-8")
        return epi.read_deaths(tmp_path / "deaths.csv", *args, **options)

    return read_text


@pytest.mark.parametrize(
    ("coding", "text"),
    [
        ("who2012", WHO_2012),
        ("who2016", WHO_2016),
        ("who2022", WHO_2016),
        ("binary", "ID,fever,cough\n007,1,0\nNA,0,NA\nc,,TRUE\n"),
        ("odk", "instanceID,Id10147,Id10153\n007,yes,no\nNA,no,dk\nc,,yes\n"),
        ("odk", "meta-instanceID,a-b-Id10147,a:b:Id10153\n007,yes,no\nNA,no,Ref\nc,DK,yes\n"),
        ("phmrc", "newid,a2_02,a2_32\n007,Yes,No\nNA,No,Don’t Know\nc,Refused to Answer,Yes\n"),
    ],
)
def test_every_coding_gives_the_same_answers(read, coding, text):
    deaths = read(text, coding)
    assert deaths["id"].tolist() == ["007", "NA", "c"]
    assert_array_equal(deaths.iloc[:, 1:], [[1, 0], [0, nan], [nan, 1]])


@pytest.mark.parametrize("unknown", ["error", "missing"])
@pytest.mark.parametrize(
    ("text", "coding", "message"),
    [
        (WHO_2012, None, "Name the coding"),
        (WHO_2012, "who2016", "it is 'who2012'"),
        ("ID,fever,cough\na,Y,\n", "who2016", "it is 'who2012'"),
        (WHO_2012 + "d,n,\n" + "e,,\n" * 60, "who2016", "1 answers are 'n' and 123 are empty"),
        (WHO_2016, "who2012", "Is it 'who2016'"),
        (WHO_2012 + "d,n,\n", "who2012", "Is it 'who2016'"),
        (WHO_2016, "binary", "Check the coding"),
        (WHO_2016, "odk", "No column is a question"),
        ("q1,word_fever\nYes,1\n", "phmrc", "No column is a question"),
        ("ID,a-Id10147,a-Id10153\n1,yes,no\n", "who2022", "Pass coding='odk'"),
        ("sid,adult_2_2\n1,1\n", "phmrc", "Pass coding='phmrc-short'"),
        ("Id10013,Id10147\nno,\n", "odk", "consent"),
        ("Id10235/face\nmaybe\n", "odk", "holds 1 or 0, not 'maybe'"),
        ("a-Id10147,b-Id10147\nyes,no\n", "odk", "same question"),
        ("sex,fever\n1,y\n2,n\n", "who2016", "male or female"),
        ("age,fever\n40,y\n400,n\n", "who2016", "'400', which is no age, first in row 2"),
        ("ID,fever\n", "who2016", "no rows"),
    ],
)
def test_wrong_files_are_refused(read, text, coding, message, unknown):
    with pytest.raises(ValueError, match=message):
        read(text, coding, unknown=unknown)


def test_unknown_answers_are_refused_or_reported(read):
    text = WHO_2016 + "d,maybe,n\n"
    with pytest.raises(ValueError, match=r"'maybe'.*row 4 of 'fever'"):
        read(text, "who2016")
    with pytest.warns(pq.DataWarning, match="count as missing"):
        allowed = read(text, "who2016", unknown="missing")
    assert_array_equal(allowed["fever"], [1, 0, nan, nan])
    pd.testing.assert_frame_equal(read(text, "who2016", missing="Maybe"), allowed)


def test_repeated_ids_and_blank_deaths_are_kept(read):
    with pytest.warns(pq.DataWarning, match="more than once: 'c'"):
        assert len(read(WHO_2016 + "c,.,.\n", "who2016")) == 4


def test_frames_with_one_kind_of_empty_are_read_as_the_file_is(read, tmp_path):
    expected = read(WHO_2012, "who2012")
    for empty in ([""], []):
        frame = pd.read_csv(
            tmp_path / "deaths.csv", dtype=str, keep_default_na=False, na_values=empty
        )
        pd.testing.assert_frame_equal(epi.read_deaths(frame, "who2012"), expected)
    with pytest.raises(ValueError, match="unclear which"):
        epi.read_deaths(pd.DataFrame({"fever": ["Y", ""], "cough": ["Y", None]}), "who2012")


def test_odk_codes_never_become_durations(read):
    text = (
        "Id10147,Id10148_c,Id10148,Id10122,Id10120,Id10366,ageInYears\n"
        "yes,2,60,3,91,2970,88\nno,99,2970,88,2675,9999,99\nno,,88,,4,3100,NaN\n"
    )
    with pytest.warns(pq.DataWarning, match="5 numbers are codes"):
        deaths = read(text, "odk")
    assert_array_equal(deaths["Id10148"], [60, nan, nan])
    assert_array_equal(deaths["Id10120"], [91, nan, 4])
    assert_array_equal(deaths["Id10366"], [2970, nan, 3100])
    assert_array_equal(deaths["age"], [88, 99, nan])


def test_phmrc_codes_in_any_unit_never_become_durations(read):
    text = "a2_02,a2_03\nNo,98\nNo,2970\nNo,4.083333\nNo,686\nNo,Don't Know\nYes,97\n"
    with pytest.warns(pq.DataWarning, match="4 numbers are codes"):
        assert_array_equal(read(text, "phmrc")["a2_03"], [nan] * 5 + [97])


def test_numbers_follow_the_stated_marks(read):
    text = "a2_02;a2_03;g1_07a\nNo;1,5;40,5\nYes;1.080;61,0\nYes;0,25;7,5\n"
    with pytest.raises(ValueError, match="'1,5'"):
        read(text, "phmrc", sep=";")
    deaths = read(text, "phmrc", sep=";", decimal=",", thousands=".")
    assert deaths[["a2_03", "age"]].to_numpy().tolist() == [[1.5, 40], [1080, 61], [0.25, 7]]


def test_choices_become_indicators_and_personal_details_are_left_out(read):
    deaths = read(
        "Id10017,Id10147,Id10235,Id10436,Id10464\n"
        "A name,no,face trunk,It was malaria,Malaria\nOther,yes,face,,\nThird,yes,dk,,\n",
        "odk",
    )
    assert deaths.columns.tolist() == ["id", "Id10147", "Id10235=face", "Id10235=trunk"]
    assert_array_equal(deaths.iloc[:, 2:], [[1, 1], [1, 0], [nan, nan]])


def test_ages_and_sexes_come_from_whichever_column_has_them(read):
    deaths = read(
        "Id10019,ageInDays,ageInYears,age_child_months,age_adult,Id10147\n"
        "female,27,0,,,no\nmale,28,0,,,no\nundetermined,NaN,NaN,30,,no\nmale,NaN,NaN,,65,yes\n",
        "odk",
    )
    assert deaths["age_group"].tolist() == ["0 (neonate)", "0 (post-neonatal)", "01-04", "65+"]
    assert deaths["sex"].fillna("?").tolist() == ["female", "male", "?", "male"]
    flagged = read("i019a,i019b,i022a,i022c,i147o\ny,.,y,.,n\n.,y,.,y,n\n", "who2016")
    assert flagged[["sex", "age_group"]].to_numpy().tolist() == [
        ["male", "65+"],
        ["female", "15-49"],
    ]


def test_named_and_kept_columns_stay_text(read):
    text = "no,dx,district,years,fever\n01,Stroke,007,-9,y\n02,Falls,1.10,30,n\n"
    deaths = read(text, "who2016", id="no", cause="DX", age="years", keep="district", missing=-9)
    assert deaths[["id", "cause", "district"]].to_numpy().tolist() == [
        ["01", "Stroke", "007"],
        ["02", "Falls", "1.10"],
    ]
    assert_array_equal(deaths["age"], [nan, 30])


@pytest.mark.parametrize(
    ("name", "coding", "yes", "no"),
    [
        ("who2012_subpop_RandomVA2", "who2012", "Y", ""),
        ("custom_labelled_RandomVA3", "who2012", "Y", ""),
        ("who2016_RandomVA5", "who2016", "y", "n"),
        ("odk_who2016_mock", "odk", "yes", "no"),
    ],
)
def test_openva_samples_keep_every_death_and_answer(name, coding, yes, no):
    path = real_path(f"{name}.csv.gz")
    cells = pd.read_csv(path, dtype=str, keep_default_na=False)
    cells.columns = cells.columns.str.split("-").str[-1]
    symptoms = epi.read_deaths(path, coding).select_dtypes("number")
    asked = symptoms.columns.intersection(cells.columns[(cells == yes).any()])
    assert len(asked) > 80
    expected = np.select([cells[asked] == yes, cells[asked] == no], [1, 0], nan)
    assert_array_equal(symptoms[asked], expected)


def test_phmrc_answers_agree_with_openvas_conversion():
    raw = pd.read_csv(real_path("phmrc_adult_answers.csv.gz"), nrows=300, dtype=str)
    converted = real_table("phmrc_adult")[:300]
    with pytest.warns(pq.DataWarning, match="codes"):
        deaths, without = (epi.read_deaths(raw, "phmrc", health_care=own) for own in (True, False))
    for name in ("cause", "site", "a1_01_3", "a2_02", "a2_32", "a5_01_1"):
        assert_array_equal(deaths[name].fillna(-1), converted[name].fillna(-1))
    assert_allclose(deaths["age"], converted["age_years"])
    assert deaths.shape[1] - without.shape[1] == 14 + 679


def test_a_cause_that_r_left_missing_is_missing_but_namibia_is_a_site(read):
    deaths = read("cause,site,fever\nNA,NA,y\nStroke,ZA,n\n", "who2016")
    assert deaths[["cause", "site"]].fillna("?").to_numpy().tolist() == [
        ["?", "NA"],
        ["Stroke", "ZA"],
    ]


def test_interviews_without_consent_are_left_out(read):
    with pytest.warns(pq.DataWarning, match="1 interviews without consent"):
        deaths = read("Id10013,Id10004,Id10147\nyes,wet,yes\nno,dry,\n,wet,no\n", "odk")
    assert deaths.to_dict("list") == {"id": ["1", "3"], "Id10004=wet": [1, 1], "Id10147": [1, 0]}


def test_yes_and_no_among_choices(read):
    deaths = read("Id10173,Id10431\nstridor wheezing,BCG\nyes,no\nno,dk\n", "odk")
    assert_array_equal(deaths["Id10173"], [1, 1, 0])
    assert_array_equal(deaths["Id10173=stridor"], [1, nan, 0])
    assert_array_equal(deaths["Id10173=grunting"], [0, nan, 0])
    assert_array_equal(deaths[["Id10431", "Id10431=bcg"]], [[1, 1], [0, 0], [nan, nan]])


@pytest.mark.parametrize("mark", ["/", ".", "_", "-"])
def test_choices_split_into_columns_under_any_group_mark(read, mark):
    header = "g/Id10019,g/Id10235/face,g/Id10235/trunk,g/Id10235/DK\n".replace("/", mark)
    deaths = read(header + "male,1,1,0\nmale,False,True,False\nmale,0,0,1\nfemale,0,0,0\n", "odk")
    assert deaths["sex"].tolist() == ["male", "male", "male", "female"]
    assert_array_equal(deaths.iloc[:, 2:], [[1, 1], [0, 1], [nan, nan], [nan, nan]])


def test_ages_in_hours_or_by_group_rule_out_causes(read):
    text = "age_group,age_neonate_hours,Id10147\nneonate,5,no\nneonate,,no\nchild,,no\nAdult,,no\n"
    deaths = read(text, "odk")
    assert deaths["age"][0] == pytest.approx(5.5 / 24 / 365.25)
    assert deaths["age_group"].tolist() == [*["0 (neonate)"] * 2, "0-11 (child)", "12+ (adult)"]
    possible = Possible.of(deaths, np.array(["Maternal", "Other"]), {"Maternal": {"age": (12, 49)}})
    assert possible.both[:, 0].tolist() == [False, False, False, True]


def test_a_weight_of_88_is_no_code_and_free_text_no_symptom(read):
    with pytest.warns(pq.DataWarning, match="free text are left out: 'Id10200_local'"):
        deaths = read("Id10442,Id10434,Id10200_local\n88,St Mary,Ali\n99,,Ali\n", "odk")
    assert deaths.to_dict("list") == {"id": ["1", "2"], "Id10442": [88, 99]}


def who_form(year):
    questions, choices = (
        pd.read_csv(real_path(f"files/who{year}_{sheet}.csv.gz"), dtype=str, keep_default_na=False)
        for sheet in ("questions", "choices")
    )
    questions = questions.rename(columns={questions.filter(like="label::Eng").columns[0]: "label"})
    choices = choices.iloc[:, :3].set_axis(["list", "name", "label"], axis=1)
    choices["name"] = choices["name"].replace("", "None")
    return questions[questions["name"].str.match(r"(?i)id10\d{3}")], choices


@pytest.mark.parametrize("year", [2016, 2022])
def test_every_choice_of_whos_forms_is_read_alike_by_name_by_label_and_split(year):
    questions, choices = who_form(year)
    names, labels, split, expected = {}, {}, {}, {}
    for kind, name in questions[["type", "name"]].to_numpy():
        if kind.startswith("select"):
            own = (
                choices[choices["list"] == kind.split()[1]]
                .reset_index(drop=True)
                .reindex(range(15))
            )
            names[name], labels[name], expected[f"I{name[1:]}"] = (
                own["name"],
                own["label"],
                own["name"],
            )
            if kind.startswith("select_multiple"):
                split |= {f"{name}/{one}": (own["name"] == one) * 1 for one in own["name"].dropna()}
            else:
                split[name] = own["name"]
        elif kind in ("text", "date"):
            names[name] = labels[name] = split[name] = "private"
    by_name, *others = (
        epi.read_deaths(pd.DataFrame(table).drop(columns="Id10013"), "odk").sort_index(axis=1)
        for table in (names, labels, split)
    )
    for other in others:
        pd.testing.assert_frame_equal(other, by_name)
    assert by_name.filter(regex="=(private|dk|ref)$").columns.empty
    for name, own in expected.items():
        if "Id10077" <= name < "Id10439" and name != "Id10077_b":
            for row, choice in own.dropna().str.lower().str.strip().items():
                column = name if choice in ("yes", "no") else f"{name}={choice}"
                if choice in ("dk", "ref"):
                    assert by_name.filter(regex=f"^{name}($|=)").iloc[row].isna().all()
                else:
                    assert by_name[column][row] == (choice != "no")


@pytest.mark.parametrize("year", [2016, 2022])
def test_every_code_of_whos_forms_is_missing_in_its_question_and_in_what_is_calculated(year):
    questions = who_form(year)[0].query("'Id10077' <= name < 'Id10460'")
    hints = questions.filter(like="hint::Eng").iloc[:, 0] + " " + questions["constraint"]
    codes = hints.str.extract(r"\b(8888|88|99)\b")[0][questions["type"] == "integer"].dropna()
    export = pd.DataFrame(
        {name: ["1", codes[at]] for at, name in questions["name"][codes.index].items()}
    )
    for name, formula in questions.query("type == 'calculate'")[["name", "calculation"]].to_numpy():
        if set(re.findall(r"\{(\w+)\}", formula)) & set(export):
            export[name] = ["1", "2"]
    with pytest.warns(pq.DataWarning, match="codes"):
        deaths = epi.read_deaths(export, "odk")
    assert export.shape[1] > 25
    assert_array_equal(deaths[export.columns], np.repeat([[1], [nan]], export.shape[1], axis=1))


def test_several_labels_in_one_cell(read):
    deaths = read(
        "Id10235,Id10477\nFace Trunk or abdomen,Heart attack Heart problem Fever\n", "odk"
    )
    chosen = [name.partition("=")[2] for name in deaths.columns[1:]]
    assert chosen == ["face", "trunk", "fever", "heart_attack", "heart_problem"]


def test_phmrcs_child_and_neonate_modules(read):
    text = (
        "module,g1_07a,g1_07b,g1_07c,c1_08b,c1_10d,c2_14,c3_08,c4_02,c5_12\n"
        "Neonate,0,0,3,2970,4,St Mary,Never,99,Sepsis\nChild,,99,,9999,5,,,7,\n"
    )
    with pytest.warns(pq.DataWarning, match="2 numbers are codes"):
        deaths = read(text, "phmrc").set_index("id")
    assert deaths.pop("age_group").tolist() == ["0 (neonate)", "0-11 (child)"]
    assert deaths.columns.tolist() == ["age", "c1_08b", "c3_08=never", "c4_02"]
    assert_allclose(deaths, [[3.5 / 365.25, 2970, 1, nan], [nan, nan, nan, 7]])


def test_the_short_form(read):
    text = (
        "g:sid,gen_3_1,gen_5_2,gen_5_4a,a:adult_2_2,adult_2_62,adult_2_62a,adult_2_62b,"
        "adult_2_62c,adult_5_2,adult_5_2a,child_2_1\n"
        "a,1,1,99,1,5,12,,,1 11,Fell on Ali,9\nb,1,2.0,999,0.0,4,,9,,9,,99\nc,1,9,30,9,2,,,8,,,\n"
        "d,1,1,40,8,9,,5,,,,\n"
    )
    deaths = read(text, "phmrc-short").set_index("id")
    assert deaths["sex"].fillna("?").tolist() == ["male", "female", "?", "male"]
    expected = {
        "age": [99, nan, 30, 40],
        "a2_02": [1, 0, nan, nan],
        **{f"a5_01_{code}": [code in (1, "9a"), nan, 0, 0] for code in (*range(1, 8), "9a")},
        **{f"c2_01_{code}": [code == 9, nan, nan, nan] for code in range(1, 11)},
        "a2_62": [0.5, 9, 240, nan],
    }
    pd.testing.assert_frame_equal(
        deaths.select_dtypes("number"), pd.DataFrame(expected, deaths.index, dtype=float)
    )


def test_the_short_form_reads_as_the_same_interviews_do_in_the_gold_standard(read):
    short = read(
        "sid,adult_1_1d,adult_2_2,adult_2_4,adult_2_72,adult_2_73,adult_2_73a,adult_2_73b,"
        "adult_2_75,adult_2_77,adult_7_4\na,1,1,3,1,2,,2,2,1,1\nb,8,0,,0,,,,,,\n",
        "phmrc-short",
    )
    long = read(
        "newid,a1_01_13,a2_02,a2_04,a2_72,a2_73,a2_75,a2_77,word_ami\n"
        "a,Yes,Yes,Severe,Yes,60,Slowly,Yes,1\n"
        "b,Refused to Answer,No,Don't Know,No,0,Don't Know,No,0\n",
        "phmrc",
    )
    pd.testing.assert_frame_equal(short, long, check_like=True)
    unanswered = read("adult_2_2,child_3_3\n1,9\n", "phmrc-short")
    assert list(unanswered) == ["id", "a2_02", "c3_03_1", "c3_03_2", "c3_03_3", "c3_03_4a"]
    with pytest.raises(ValueError, match="'7', in 'adult_2_4'"):
        read("adult_2_2,adult_2_4,adult_2_7,adult_2_10,adult_2_11\n1,7,0,0,0\n", "phmrc-short")


def test_usual_names_may_be_written_as_words(read):
    deaths = read("Instance ID,Age In Years,Id10147\nu1,61,yes\n", "odk")
    assert deaths[["id", "age"]].to_numpy().tolist() == [["u1", 61]]
