import gzip
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

import pyml_data as D
from pyml_array import InputError
from pyml_data._reading import blocks, libsvm, source

LINES = "+1 1:0.5 3:-2e1 # first\n\n-1\n2.5 qid:7 3:1\t2:4  \n"


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 256)
    monkeypatch.setattr(libsvm, "_BLOCK_BYTES", 100)


@pytest.mark.parametrize(
    ("original", "converted"),
    [("UKgas.sexp", "UKgas.csv"), ("original-airquality.sexp", "airquality-dirty.csv")],
)
def test_clml_s_own_files(shared_data, original, converted):
    folder = shared_data / "clml"
    assert D.read_table(folder / "original" / original).equals(pd.read_csv(folder / converted))


def test_lisp_s_spellings(tables):
    text = '; made by hand\n#(("name" size) #| a (remark |#\n("a \\"b\\" ;(" 1.234) (NIL 1d2) ; c\n'
    text += '(:key -1/4) ("007" +3.) (x NA) (y ""))\n'
    assert tables.lists(text) == {
        "name": ['a "b" ;(', None, ":key", "007", "x", "y"],
        "size": [1.234, 100, -0.25, 3, None, None],
    }
    assert not tables.warned
    assert tables.lists("((1 2) (3 4))", header=False) == {"column1": [1, 3], "column2": [2, 4]}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('(("a")\n(#.(delete-file "table")))', "line 2, '#.' is Lisp code"),
        ('(("a") ((+ 1 2)))', "nested only two deep"),
        ("(" * 1_000_000, "nested only two deep"),
        ('(("a" "b")\n(1 2)\n(3))', "line 3 has 1 field"),
        ('(("a") (1)', "never closed"),
        ('(("a") ("x))', "string that is never closed"),
        ('(("a") (1)) (2)', "outside the table"),
        ('(("a") 1)', "outside a row"),
        ('(("a"))', "no rows"),
        ("((1 2) (3 4))", "header=False"),
        ('(("a") (1) (2) (3) (4)\n(1e999))', "line 2: '1e999' is not a finite"),
    ],
    ids=lambda text: text[:20],
)
def test_an_s_expression_is_only_data(tables, text, cause):
    assert cause in tables.error(text)


@pytest.mark.parametrize("zero_based", [True, False])
def test_libsvm_agrees_with_scikit_learn(tmp_path, small_blocks, zero_based):
    rng, path = np.random.default_rng(0), str(tmp_path / "rows")
    X, queries = sparse.random(60, 9, 0.3, rng=rng), np.arange(60) // 7
    dump_svmlight_file(X, rng.normal(size=60), path, zero_based=zero_based, query_id=queries)
    ours, theirs = D.read_libsvm(path, query_id=True), load_svmlight_file(path, query_id=True)
    assert_array_equal(ours[0].toarray(), theirs[0].toarray())
    assert_array_equal(ours[1:], theirs[1:])
    matrices, labels = zip(*D.read_libsvm_chunks(path, 9, 25, zero_based=zero_based), strict=True)
    assert [len(y) for y in labels] == [25, 25, 10]
    assert_array_equal(sparse.vstack(matrices).toarray(), theirs[0].toarray())


@pytest.mark.parametrize(
    "saved",
    [
        LINES.encode(),
        LINES.replace("\n", "\r").encode("utf-8-sig"),
        LINES.replace("\n", "\r\n").encode("utf-16"),
        gzip.compress(LINES.strip().encode(), mtime=0),
    ],
    ids=["plain", "mac", "windows", "gzip"],
)
def test_libsvm_as_people_save_it(tables, saved):
    X, y = D.read_libsvm(tables.write(saved), 4)
    assert X.toarray().tolist() == [[0.5, 0, -20, 0], [0, 0, 0, 0], [0, 4, 1, 0]]
    assert y.tolist() == [1, -1, 2.5]
    assert tables.lists(saved, columns=["label", "x3", "x5"]) == {
        "label": [1, -1, 2.5],
        "x3": [-20, 0, 1],
        "x5": [0, 0, 0],
    }


def test_libsvm_with_several_labels(tables):
    X, y = D.read_libsvm(tables.write("3,1 1:2\n 2:5\n"), multilabel=True)
    assert (X.toarray().tolist(), y) == ([[2, 0], [0, 5]], [(1, 3), ()])


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("1 2:3,5", "'2:3,5' has no finite number"),
        ("1 2:nan", "'2:nan' has no finite number"),
        ("1 2:", "'2:' has no finite number"),
        ("1 -2:3", "'-2:3' has no whole number"),
        ("1 2:3 4", "'4' is no pair"),
        ("2:3", "'2:3' is no label"),
        ("1,2 2:3", "'1,2' is no number"),
        ("1 2:3 1:1 2:4", "the index 2 occurs twice"),
        ("1 9:3", "the index 9 lies beyond n_features=5"),
        ("1 0:3", "the index 0 comes before"),
        ("1 99999999999:3", "'99999999999:3' has an index above"),
    ],
)
def test_libsvm_faults_have_their_line(tables, small_blocks, line, cause):
    path = tables.write("0 1:1 2:2\r\n" * 99 + line + "\r\n0 1:1\r\n")
    with pytest.raises(InputError, match=f"line 100, {cause}"):
        D.read_libsvm(path, 5, zero_based=False)
    with pytest.raises(InputError, match=f"line 100, {cause}"):
        list(D.read_libsvm_chunks(path, 5))


def test_a_wide_libsvm_file_stays_sparse(tables):
    assert "read_libsvm" in tables.error("1 2000000000:1\n")
    assert D.read_libsvm(tables.write("1 2000000000:1\n"))[0].shape == (1, 2 * 10**9)


def sales(rows=120):
    rng = np.random.default_rng(0)
    notes = rng.choice(["Köln", 'a 5" pipe', "two\nlines", "x; y", "", "Source: 1"], rows)
    days = pd.date_range("2024-01-13", periods=rows, unit="us")
    return pd.DataFrame({"note": notes, "day": days, "price": rng.integers(9999, size=rows) / 8})


@settings(max_examples=25)
@given(
    block=st.integers(300, 900),
    rows=st.integers(1, 130),
    encoding=st.sampled_from(["utf-8-sig", "utf-16", "cp1252"]),
    ending=st.sampled_from(["\n", "\r\n"]),
    pack=st.sampled_from([bytes, gzip.compress]),
)
def test_chunks_add_up_to_the_whole_table(tables, block, rows, encoding, ending, pack):
    table = sales()
    text = table.to_csv(
        sep=";", decimal=",", date_format="%d.%m.%Y", lineterminator=ending, index=False
    )
    total = f"Total;;{table['price'].sum()}{ending}".replace(".", ",")
    path = tables.write(pack(f"# sales{ending}{text}{total}".encode(encoding)))
    with pytest.MonkeyPatch.context() as patch, warnings.catch_warnings(action="ignore"):
        patch.setattr(blocks, "BLOCK_BYTES", 2 * (block // 2))
        chunks, whole = list(D.read_chunks(path, rows)), D.read_table(path)
    assert {len(chunk) for chunk in chunks[:-1]} <= {rows}
    pd.testing.assert_frame_equal(pd.concat(chunks), whole)
    assert_array_equal(whole["price"], table["price"])


@pytest.mark.parametrize(
    "content", [sales(), {"sheet": [["a"], *[[n] for n in range(90)]]}, "((a)" + "(1)" * 400 + ")"]
)
def test_chunks_of_other_formats(tables, small_blocks, content):
    chunks = list(D.read_chunks(tables.write(content), 50))
    assert D.table_report(chunks[0]).rows == 50
    pd.testing.assert_frame_equal(pd.concat(chunks), tables.read(content))


@pytest.mark.filterwarnings("ignore:.*decimal mark")
def test_chunks_have_no_size_limit_and_keep_the_first_types(tables, small_blocks, monkeypatch):
    monkeypatch.setattr(source, "MAX_BYTES", 1000)
    text = "zip,size\n" + '01234,"1,5"\n' * 60 + '90210,"1,250"\n' * 200
    assert "read_chunks" in tables.error(text)
    *_, last = D.read_chunks(tables.write(text), 20)
    assert last.loc[259].tolist() == ["90210", 1.25]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b"3", "line 2002 has 1 field"),
        (b"Source: the shop", "line 2002 has 1 field"),
        (b"3,many", "line 2002: 'many' is not a number.*top of the file"),
        (b'3,"4', "line 2002 opens a quote"),
        (b"3,\xe9", "Line 2002 is not valid utf_8"),
    ],
)
def test_a_late_fault_has_its_line(tables, small_blocks, line, cause):
    chunks = D.read_chunks(tables.write(b"a,b\n" + b"1,2\n" * 2000 + line + b"\n5,6" * 200), 10)
    assert len(next(chunks)) == 10
    with pytest.raises(InputError, match=cause):
        list(chunks)


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize(
    ("usual", "last", "cause"),
    [
        ("90210,7,", "01234,7,", "leading zero of '01234' in line 3002"),
        (f"1,{2**60 + 1},", "1,,", "'b' has whole numbers too long"),
        ("1,1.5,", f"1,{2**60 + 1},", "'b' has whole numbers too long"),
        ("1,7,", "1,7,5", "starts empty, but has values"),
    ],
)
def test_chunks_refuse_later_cells_that_they_would_damage(tables, usual, last, cause):
    path = tables.write(("a,b,\n" + f"{usual}\n" * 3000 + f"{last}\n").encode())
    with pytest.raises(InputError, match=cause):
        list(D.read_chunks(path, 1000))


def test_a_line_break_that_two_blocks_share_counts_once(tables, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 64)
    for rows in range(100, 113):
        path = tables.write(b"a,b\r\n" + b"1,2\r\n" * rows + b"3,\xe9\r\n")
        with pytest.raises(InputError, match=f"Line {rows + 2} is not valid"):
            next(D.read_chunks(path))
