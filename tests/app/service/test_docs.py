import os
import re
import shutil
import subprocess
from pathlib import Path

import onnx
import pytest
from samples import columns, write_csv

PAGE = Path(__file__).parents[3] / "docs" / "service.md"


@pytest.mark.skipif(not (shutil.which("bash") and shutil.which("curl")), reason="needs bash and curl")
def test_the_walk_through_runs(service, tmp_path):
    start, steps = re.findall(r"```sh\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL)
    api = start.splitlines()[-1].replace("http://127.0.0.1:8000/", service.address)
    table = columns("regression")
    write_csv(
        tmp_path / "houses.csv", {"area": table["b"], "rooms": table["a"], "town": table["town"], "price": table["y"]}
    )
    printed = subprocess.run(
        ["bash", "-ec", f"{api}\n{steps.replace('10s', '1s')}"],
        cwd=tmp_path,
        env=os.environ | {"BPSEARCH_TOKEN": service.link.partition("=")[2], "no_proxy": "127.0.0.1"},
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    ).stdout
    assert '"predictions":[{"prediction":' in printed and '"state":"cancelled"' in printed
    assert (tmp_path / "predictions.csv").read_text("utf-8").startswith("town,prediction")
    onnx.checker.check_model(tmp_path / "houses.onnx")
    assert "price" in (tmp_path / "houses.html").read_text("utf-8")
    assert service.get("/studies/houses").status_code == 404
