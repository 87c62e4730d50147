import pandas as pd
import pytest
from numpy.testing import assert_allclose

import pyquant as pq
from pyquant import epi

INTERVA = (
    '"ID","MALPREV","HIVPREV","PREGSTAT","PREGLIK","CAUSE1","LIK1","CAUSE2","LIK2","CAUSE3",'
    '"LIK3","INDET","COMCAT","COMNUM"\n'
    '"01","l","h","n/a"," ","Stroke",60,"Acute resp infect incl pneumonia",35," "," ",5,'
    '"Culture",70\n'
    '"02","l","h","n/a"," "," "," "," "," "," "," ",100,"Multiple"," "\n'
)
FILES = [
    ("interva", INTERVA),
    ("insilicova", '"id.all","Malaria","Stroke"\n"01","0.1","0.9"\n"02","0","0"\n'),
    ("insilicova", '"","Malaria","Stroke"\n"01",1e-04,0.9999\n"02",0,0\n'),
    ("smartva", "sid,cause,cause34,age,sex\n01,31,Stroke,60,1\n02,,Undetermined,40,2\n"),
    ("smartva", "sid,name,cause34,cause list #,icd10\n01,A,Stroke,31,I64\n02,B,Undetermined,,\n"),
    ("assigned", '"","ID","cause1"\n"1","01","Stroke"\n"2","02",NA\n'),
]


@pytest.fixture
def read(tmp_path):
    def read_text(text, **options):
        (tmp_path / "tool.csv").write_text(text, encoding="utf-8")
        return epi.read_assignments(tmp_path / "tool.csv", **options)

    return read_text


@pytest.mark.parametrize(("tool", "text"), FILES)
def test_each_tools_file_gives_its_top_causes(read, tool, text):
    assert read(text).to_dict("list") == {"id": ["01", "02"], tool: ["Stroke", "Undetermined"]}


def test_intervas_likelihoods_leave_the_rest_undetermined(read):
    found = read(INTERVA, probabilities=True, name="x").set_index("id")
    assert found.columns.tolist() == ["x=Acute resp infect incl pneumonia", "x=Stroke"]
    assert_allclose(found, [[0.35, 0.6], [0, 0]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("cause34,all\nStroke,0.4\n", "a row for each death"),
        ("ID,fever,cough\n1,y,n\n", "'fever', 'cough' are no probabilities"),
        ("ID,CAUSE1,LIK1\n,,%\nd1,Stroke,60\n", "no ID in row 1"),
        (FILES[3][1], "only top causes"),
    ],
)
def test_other_files_are_refused(read, text, message):
    with pytest.raises(ValueError, match=message):
        read(text, probabilities=True)


def test_a_tools_table_is_matched_by_id_and_deaths_that_it_skipped_are_undetermined():
    gold, deaths = epi.simulate_deaths(200), epi.simulate_deaths(300, "community")
    expected = epi.correct_causes(gold, deaths, assigned="assigned", draws=20).params
    output = pd.concat([gold, deaths])[["id", "assigned"]].sample(frac=1, random_state=0)
    gold, deaths = gold[["id", "cause"]], deaths[["id"]]
    assert_allclose(epi.correct_causes(gold, None, assigned=output, draws=20).params, expected)
    with pytest.warns(pq.DataWarning, match="has no row for"):
        found = epi.correct_causes(
            gold, deaths, assigned=[output.query("assigned != 'Undetermined'")], draws=20
        )
    assert_allclose(found.params, expected)
    with pytest.raises(ValueError, match="Most IDs in deaths"):
        epi.correct_causes(gold, deaths.assign(id=deaths.index), assigned=output)
