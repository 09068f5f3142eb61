import pandas as pd
import pytest

from pyml_data import TableWarning, read_table

pytestmark = pytest.mark.filterwarnings("ignore::pyml_data.TableWarning")


def test_numbers_agree_with_pandas(shared_data):
    paths = [*shared_data.glob("clml/*.csv*"), shared_data / "cars/car_features.csv"]
    for path in paths:
        ours, theirs = read_table(path), pd.read_csv(path)
        assert ours.shape == theirs.shape, path
        numbers = theirs.select_dtypes("number").drop(columns="File", errors="ignore")
        pd.testing.assert_frame_equal(ours[numbers.columns], numbers, rtol=1e-12, obj=path.name)


def test_code_page_932(shared_data):
    with pytest.warns(TableWarning, match="cp932"):
        legacy = read_table(shared_data / "clml/original/syobu.csv")
    pd.testing.assert_frame_equal(legacy, read_table(shared_data / "clml/syobu.csv"))


def test_semicolons_with_a_byte_order_mark_and_no_header(shared_data):
    frame = read_table(shared_data / "easyml/BeetleFly_test.csv", header=False)
    assert (frame.shape, frame.iloc[0, 0]) == ((20, 513), 1.7400873)
