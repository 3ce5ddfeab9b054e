"""Damages small tables at random, and checks that each gives a table or a clear error, quickly.

python benchmarks/fuzz_reader.py [SECONDS [SEED]]
"""

import gzip
import io
import json
import random
import sys
import tempfile
import time
import traceback
import zipfile
from collections import Counter
from pathlib import Path

import pandas as pd

from bpsearch.model.errors import InputError
from bpsearch.storage.tables import ReadOptions, read_features, read_like, read_table
from bpsearch.storage.tables.formats import files

SLOW_SECONDS = 1.0
PIECES = [
    *(bytes([byte]) for byte in b"\0\n\r\t ,;|\"'#%{}[]@\\?-.:/()eE0159yx\xff\xe9"),
    *(b"\n\n", b'""', b"\xef\xbb\xbf", "\u00b2\u0663".encode(), b"1e999", b"9" * 400, b"NA", b"Total", b"20240131"),
    *(b"31/12/99", b"25:61:00", b"12%", b"2k", b"sep=;\n", b"@data\n", b"@attribute z date 'yy''Q'\n", b"," * 300),
]
OPTIONS = [
    *[{}] * 8,
    *({"header": False}, {"header": True}, {"header_line": 2}, {"skip_lines": ["2-5"]}, {"separator": " "}),
    *({"flags": ["e", "%"]}, {"missing": [5]}, {"numeric": "x"}, {"date": "day"}, {"task": "regression"}),
]


def samples() -> list[bytes]:
    rows = [
        {"x": n * 7 % 31 + 0.5, "day": f"{n % 19 + 13}/01/99", "kind": "ab c"[n % 3 :], "y": n % 2} for n in range(130)
    ]
    frame = pd.DataFrame(rows)
    texts = [frame.to_csv(), frame[:5].to_csv(sep=";", decimal=","), frame.to_csv(sep=" ", index_label=False)]
    texts += [
        "# A title\n" + frame.to_csv(sep="\t", index=False) + "\nSource: none\n",
        "\n".join(map(json.dumps, rows)),
    ]
    texts += ["@relation r\n@attribute x real\n@attribute day date yyyy\n@attribute y {a,'b c'}\n@data\n"]
    texts[-1] += "1,2020,a % seen\n2 2021 'b c', {2}\n{0 3, 1 2022}\n"
    parquet, feather, workbook, archive = (io.BytesIO() for _ in range(4))
    frame[:9].to_parquet(parquet)
    frame[:9].to_feather(feather)
    frame[:9].to_excel(workbook)
    with zipfile.ZipFile(archive, "w") as zipped:
        zipped.writestr("table.csv", texts[1])
    packed = [gzip.compress(texts[1].encode()), *(each.getvalue() for each in (parquet, feather, workbook, archive))]
    return [text.encode() for text in texts] * 3 + packed


def damage(content: bytes, rng: random.Random) -> bytes:
    for _ in range(rng.choice([1, 1, 2, 4, 20])):
        start = rng.randrange(min(len(content), rng.choice([30, 200, 10**6])) + 1)
        removed = rng.choice([0, 0, 1, 1, 1, 5, 40, len(content)])
        content = content[:start] + rng.choice([b"", *PIECES]) + content[start + removed :]
    return content


def read_every_way(path: Path, rng: random.Random) -> None:
    options = ReadOptions(**rng.choice(OPTIONS))
    table = read_table(path, rng.choice(["y", -1]), options)
    read_like(path, table.schema, options)
    read_features(path, table.schema, options)


def main(seconds: float = 60, seed: float = 0) -> None:
    files.HEAD_CHARACTERS, files.BLOCK_CHARACTERS, files.BLOCK_LINES = 1_500, 300, 1  # Small files take every path.
    rng, contents, outcomes = random.Random(seed), samples(), Counter[str]()
    folder = Path(tempfile.mkdtemp(prefix="fuzz-reader-"))
    while time.process_time() < seconds:
        path, start = folder / str(outcomes.total()), time.process_time()
        path.write_bytes(damage(rng.choice(contents), rng))
        try:
            read_every_way(path, rng)
            outcome = "a table"
        except InputError:
            outcome = "a clear error"
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            outcome = f"FAULT: {type(error).__name__} at {Path(place.filename).name}:{place.lineno}"
        outcome = "FAULT: slow" if time.process_time() - start > SLOW_SECONDS else outcome
        if outcome.startswith("FAULT") and outcome not in outcomes:
            print(f"{outcome}, on {path}")
        else:
            path.unlink()
        outcomes[outcome] += 1
    print(*(f"{count:,} x {outcome}" for outcome, count in outcomes.most_common()), sep="\n")
    sys.exit(any(outcome.startswith("FAULT") for outcome in outcomes))


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
