import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from studies.datasets.table import read_table
from studies.errors import Refusal


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "t.csv").write_text(text, "utf-8")
        return read_table(tmp_path / "t.csv", **options)

    return read


# 5' 11" and 176 lb
BMI = 176 * 0.45359237 / (71 * 0.0254) ** 2


@pytest.mark.parametrize(
    ("header", "cells", "options"),
    [
        ("Height (cm);Weight (kg)", "180,34;79,8323", {}),
        ("height_m;weight_kg", "1.8034;79.8323", {}),
        ("height_in;weight_lbs", "71;176", {}),
        ("height in inches;weight [pounds]", "71;176", {}),
        ("HeightCm;WeightLb", "180.34;176", {}),
        ("height;weight", "5' 11\";176 lbs", {}),
        ("height;weight", "5’11”;12 st 8 lb", {}),
        ("height;weight", "5 ft 11 in;176lb", {}),
        ("height;weight", "5-11;176", {}),
        ("height;weight", "180.34 cm;79.8323 kg", {}),
        ("height (cm);weight (kg)", "5'11;176 lb", {}),
        ("height;weight", "71;79.8323", {"height_unit": "in", "weight_unit": "kg"}),
        (
            "tall;heavy",
            "71;176",
            {"height": "Tall", "weight": "heavy", "height_unit": "in", "weight_unit": "lb"},
        ),
    ],
)
def test_bmi_comes_from_any_units(read, header, cells, options):
    table = read(f"file;{header}\na.jpg;{cells}\n", **options)
    assert table.rows["value"].tolist() == [pytest.approx(BMI, abs=1e-4)]
    assert table.groups.columns.empty


def test_a_unit_that_nothing_states_is_announced(read):
    table = read("file,height,weight\na,180,81\n")
    assert table.rows["value"].tolist() == [25]
    assert table.notes == [
        "“height” is read in cm: no unit is stated, and no other fits.",
        "“weight” is read in kg: no unit is stated, and no other fits.",
    ]


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        ("180,130", "weight “130” has no unit"),
        ("180,176", "weight “176” has no unit"),
        ("71,80", "weight “80” has no unit"),
        ("5.11,176", "height “5.11” has no unit"),
        ("5'13,176", "12 in or more"),
    ],
)
def test_doubtful_units_are_refused(read, cells, cause):
    with pytest.raises(Refusal, match=f"t.csv, row 2: .*{cause}"):
        read(f"file,height,weight\na,{cells}\n")


@given(st.integers(4, 6), st.integers(0, 11), st.integers(90, 400))
def test_feet_and_inches_equal_their_centimetres(tmp_path_factory, feet, inches, pounds):
    path = tmp_path_factory.mktemp("units") / "t.tsv"
    metric = f"{(feet * 12 + inches) * 2.54} cm\t{pounds * 0.45359237} kg"
    path.write_text(f"file\theight\tweight\na\t{feet}' {inches}\"\t{pounds} lb\nb\t{metric}\n")
    imperial, metric = read_table(path).rows["value"]
    assert imperial == pytest.approx(metric)


def test_missing_and_impossible_values_are_listed(read):
    table = read("file,height_cm,weight_kg\na,180,81\nb,1.8,81\nc,180,\nd,180,-99\ne,100,600\n")
    assert table.rows["item"].tolist() == ["a"]
    assert table.left_out.to_numpy().tolist() == [
        [3, "b", "the height_cm “1.8” is impossible"],
        [4, "c", "it has no weight_kg"],
        [5, "d", "the weight_kg “-99” is impossible"],
        [6, "e", "the BMI of 600.0 is impossible"],
    ]


def test_any_trait_takes_any_number(read):
    table = read("item,Value\na,-3\nb,0\n", trait="value")
    assert table.rows["value"].tolist() == [-3, 0]
    assert (table.has_people, table.has_split) == (False, False)
    assert table.group_labels(None).tolist() == ["", ""]


def test_columns_are_mapped_by_hand(read):
    text = "name,pic,subj,bmi_2,set,sex\nAnn,a.jpg,S1,20,Training,F\nAnn,b.jpg,s1,22,TEST,woman\n"
    table = read(text, item="pic", person="subj", value="bmi_2", split="set", gender="sex")
    assert table.rows.to_numpy().tolist() == [["a.jpg", "S1", 20, "train"], ["b.jpg", "S1", 22, "test"]]
    assert table.group_labels(None).tolist() == ["female", "female"]
    assert table.group_labels("none").tolist() == ["", ""]


def test_a_label_typed_in_several_ways_is_one_group(read):
    table = read("file,bmi,gender\na,20,male\nb,21,Male\nc,22,male.\nd,23,ｍａｌｅ\n")
    assert set(table.group_labels(None)) == {"male"}


def test_a_named_group_must_exist(read):
    with pytest.raises(Refusal, match=r"no group column “site”\. Its group columns are: gender"):
        read("file,bmi,gender\na,20,m\n").group_labels("Site")


def test_anyone_with_an_age_under_18_is_a_minor(read):
    ages = ["17.9", "18", "", "13-17", "<18", "18-24", "-99", "NA"]
    rows = "".join(f"{at},p{at},20,{age}\n" for at, age in enumerate(ages))
    table = read(f"file,person,bmi,Age (years)\n{rows}again,p0,20,\n")
    assert table.rows["item"][table.minors].tolist() == ["0", "3", "4", "again"]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("file,bmi\na,20\nb,21\na,22\n", {}, "t.csv, row 4: “a” is already listed in row 2"),
        ("file,bmi\n,20\n", {}, "row 2: its “file” is missing"),
        ("file,bmi,person\na,20,\n", {}, "row 2: its “person” is missing"),
        ("file,bmi,split\na,20,1\n", {}, "row 2: the split “1” should be train or test"),
        ("file,mass\na,20\n", {}, "no column “bmi”. Its columns are: file, mass"),
        ("file,bmi\na,NA\n", {}, "no row that can be used. The first, row 2: it has no bmi"),
        ("file,bmi\n", {}, "no rows"),
        ("file,bmi\na,20\n", {"persn": "x"}, "“persn” is not a dataset option"),
        ("file,bmi\na,20\n", {"person": "consecutive-rows"}, "row 2: it is left over"),
        ("file,bmi,gender\na,20,m\nb,20,f\n", {"person": "consecutive-rows"}, "row 3: its gender differs"),
    ],
)
def test_bad_tables_are_refused_with_row_and_cause(read, text, options, message):
    with pytest.raises(Refusal, match=message):
        read(text, **options)


def test_consecutive_rows_are_the_papers_people(read, shared_data):
    whole = read_table(shared_data / "paper-shaped.csv")
    text = pd.read_csv(shared_data / "paper-shaped.csv", dtype=str).drop(columns="person").to_csv(index=False)
    assert not read(text).has_people
    pd.testing.assert_frame_equal(read(text, person="consecutive-rows").rows, whole.rows)
    assert whole.rows["split"].value_counts().to_dict() == {"train": 3368, "test": 838}


def test_headers_in_words_keep_their_roles_and_a_closing_average_is_no_item(read):
    table = read("File Name,BMI,Subject ID,Is Training\na,20,s1,TRUE\nb,30,s1,TRUE\nAverage,25,,\n")
    assert table.rows.to_numpy().tolist() == [["a", "s1", 20, "train"], ["b", "s1", 30, "train"]]
    assert table.left_out["reason"].tolist() == ["it sums up the other rows"]


@pytest.mark.parametrize(
    ("header", "options"),
    [
        ("file,bmi,real_age", {"trait": "age", "value": "real_age"}),
        ("file,bmi,years", {"trait": "age", "value": "years", "age": "none"}),
        ("file,bmi,ApparentAge", {"trait": "apparentage"}),
        ("file,bmi,Age at photo", {}),
        ("file,bmi,Alter", {}),
    ],
)
def test_children_are_found_whatever_the_age_column_is_called(read, header, options):
    assert read(f"{header}\na,20,15\nb,21,18\n", **options).minors.tolist() == [True, False]


@pytest.mark.parametrize("column", ["age_sd", "image_size", "percentage", "agency", "rater_age"])
def test_other_numbers_are_not_taken_for_ages(read, column):
    assert not read(f"file,bmi,{column}\na,20,3\n").minors.any()


def test_sex_gives_the_categories_and_says_so(read):
    table = read("file,bmi,Sex\na,20,F\nb,21,M\n")
    assert table.group_labels(None).tolist() == table.group_labels("sex").tolist() == ["female", "male"]
    assert "“sex” is taken as the gender column" in table.notes[0]
    assert read("file,bmi,sex\na,20,F\n", gender="none").group_labels(None).tolist() == [""]


def two_photos_each(column, entry):
    rows = (f"{at}.jpg,{20 + at},{'mf'[at // 2 % 2]},{entry(at)}\n" for at in range(40))
    return f"file,bmi,gender,{column}\n" + "".join(rows)


@pytest.mark.parametrize("column", ["id", "Model", "volunteer_id", "nr"])
def test_a_column_like_a_persons_id_is_asked_about(read, column):
    text = two_photos_each(column, lambda at: at // 2)
    with pytest.raises(Refusal, match=f"“{column.lower()}” may say who is in each photo.*--person"):
        read(text)
    assert read(text, person=column).rows["person"].nunique() == 20
    assert not read(text, person="none").has_people


@pytest.mark.parametrize(
    ("column", "entry"), [("id", lambda at: at), ("site_id", lambda at: at % 3), ("waist", lambda at: 70 + at % 13)]
)
def test_other_columns_are_not_asked_about(read, column, entry):
    assert not read(two_photos_each(column, entry)).has_people


@pytest.mark.parametrize("described", [",V01,V02", "File,Body height,Body mass", "a0.jpg,(cm),kg"])
def test_a_row_that_describes_the_columns_is_passed_over(read, described):
    table = read(f"file,height,weight\n{described}\na1.jpg,180,81\n")
    assert (table.rows["value"].tolist(), table.notes[0]) == ([25], "Row 2 describes the columns, and is passed over.")


def test_a_row_of_units_states_them(read):
    assert read("file,height,weight\n,cm,lb\na,180.34,176\n").rows["value"].tolist() == [pytest.approx(BMI)]


def test_every_fault_is_listed_at_once_and_a_plain_repeat_is_none(read):
    text = "file,bmi,person\na1,20,p\na1,20,p\nb2,tall,q\nc3,22,\nd4,23,r\nd4,24,r\n"
    with pytest.raises(Refusal) as refusal:
        read(text)
    assert str(refusal.value).splitlines() == [
        "t.csv, row 4: the bmi “tall” is not a number.",
        "t.csv, row 5: its “person” is missing.",
        "t.csv, row 6: “d4” is listed again in row 7, with other entries.",
        "t.csv, row 7: “d4” is already listed in row 6.",
    ]
    assert read(text.partition("b2")[0]).left_out["reason"].tolist() == ["it repeats row 2"]


def test_a_frame_is_a_table():
    frame = pd.DataFrame({"BMI": [24.1, None], "person": [7.0, 8.0]}, pd.Index(["a", "b"], name="file"))
    table = read_table(frame.astype({"BMI": "float32"}))
    assert (table.rows.to_numpy().tolist(), table.left_out["item"].tolist()) == ([["a", "7", 24.1, ""]], ["b"])
