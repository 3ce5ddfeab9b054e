import pytest

from bpsearch.model.errors import InputError
from bpsearch.storage.files import read_study_file


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_a_study_file_is_utf_8(tmp_path, encoding):
    (tmp_path / "study.toml").write_bytes('seed = 1\r\nname = "°C ½"'.encode(encoding))
    assert read_study_file(tmp_path / "study.toml")["name"] == "°C ½"


@pytest.mark.parametrize(("encoding", "line"), [("utf-16", 1), ("cp1252", 2)])
def test_a_study_file_in_another_encoding_is_refused(tmp_path, encoding, line):
    (tmp_path / "study.toml").write_bytes('seed = 1\nname = "°C ½"'.encode(encoding))
    with pytest.raises(InputError, match=f"line {line} is not UTF-8. Save it as UTF-8"):
        read_study_file(tmp_path / "study.toml")
