import io

import numpy as np
import pytest

from bpsearch.storage.exports.predictions import is_earlier_output, write_predictions


def batch(values):
    return {"id": [f"row {k}" for k in range(len(values))], "prediction": np.array(values, np.float32)}


def written(values):
    write_predictions(out := io.StringIO(), [batch(values)])
    return out.getvalue().encode()


@pytest.mark.parametrize("values", [[0.1, 0], [-3.3e-7], [1234567.9], [87654328], [4.4e12], []])
def test_the_output_for_other_rows_is_recognised(values):
    assert is_earlier_output(batch([7]), written(values))


def test_round_predictions_are_recognised_when_they_are_repeated():
    assert is_earlier_output(batch([0, 20]), written([0, 20]))


@pytest.mark.parametrize(
    "text",
    [
        "id,prediction\n1,250000\n2,0\n",
        "id,prediction\n1,12.5",
        "id,prediction\n1,0.10000000149011612\n",
        "id,prediction\n1,ask sales\n",
        "id,prediction\r\n1,0.100000001\r\n",
        "prediction\n0.100000001\n",
        "prediction,id\n0.100000001,1\n",
    ],
)
def test_a_users_file_with_the_same_columns_is_not(text):
    assert not is_earlier_output(batch([0.1]), text.encode())
