"""Damaged files get an answer or an explanation: never a 5xx, a hang or another exception."""

import contextlib
import copy
import hashlib
import io
import json
import os
import zipfile

import onnx
import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from sites import Site
from support import as_pages, encoded, post
from synthetic import page

from samehand import Document, Model
from samehand.bundle import GRAPHS, Origin, _content_id, write_bundle
from samehand.catalogue.fetch import Fetcher
from samehand.catalogue.listing import list_items
from samehand.errors import BundleError, LimitError, SamehandError, UnreadableFileError
from samehand.graph import set_table
from samehand.manifest import read_manifest
from samehand.store.archive import export_authors, import_authors
from samehand.store.authors import Authors
from samehand.store.hands import Hands
from samehand.table import Table

EFFORT = int(os.environ.get("DAMAGE_EFFORT", "1"))
"""Multiplies the number of examples, for a longer search."""


def tries(count):
    return settings(
        max_examples=count * EFFORT,
        derandomize=True,
        deadline=60_000,
        phases=[Phase.generate],  # a smaller seed is no smaller a file
        suppress_health_check=list(HealthCheck),
    )


# Hypothesis favours small numbers, and so would damage little but the first bytes.
chance = st.randoms(use_true_random=True)

ODD_BYTES = [b"\0", b"\xff" * 4, b"\0" * 4, b"\x7f\xff", b'"', b"\n", b"9" * 5000, b"[" * 5000]
ODD_VALUES = [
    *(None, True, 0, -1, 0.5, 400, 2**31, 10**30, 1e300, float("inf"), float("nan")),
    *("", "x", "\0", "\ud800", "..", "x" * 5000, "http://[", "0001-01-01T00:00:00+23:00"),
    *([], [[]], [None], {}, {"id": {}}, json.loads("[" * 150 + "]" * 150)),
]


def damaged(content, rng):
    """Cut short, or with bytes flipped, overwritten, added, dropped or copied from elsewhere."""
    content = bytearray(content)
    for _ in range(rng.choice([1, 1, 2, 5])):
        size = len(content)
        near = rng.randrange(200)  # formats keep their structure at either end
        at = rng.choice([near, size - near, rng.randint(0, size), rng.randint(0, size)])
        at = max(at, 0)
        odd, other, some = rng.choice(ODD_BYTES), rng.randint(0, size), rng.randint(1, 40)
        flip = 1, bytes(byte ^ 1 << rng.randrange(8) for byte in content[at : at + 1])
        cut, splice = (size, b""), (some, content[other : other + some])
        length, new = rng.choice(
            [flip, flip, flip, cut, splice, (len(odd), odd), (0, odd), (some, b"")]
        )
        content[at : at + length] = new
    return bytes(content)


def places(node):
    """Each container in a JSON value, with each of its keys."""
    if isinstance(node, dict | list):
        for key in node if isinstance(node, dict) else range(len(node)):
            yield node, key
            yield from places(node[key])


def mutated(content, rng):
    """Still JSON, with values dropped, moved or swapped for those of other types."""
    root = json.loads(content)
    everywhere = list(places(root))
    chosen = rng.sample(range(len(everywhere)), rng.choice([1, 1, 2, 4]))
    moved = [copy.deepcopy(node[key]) for node, key in rng.sample(everywhere, 5)]
    for node, key in (everywhere[index] for index in sorted(chosen, reverse=True)):
        node[key] = rng.choice([*ODD_VALUES, *moved])
        if rng.random() < 0.1:
            del node[key]
    return json.dumps(root).encode()


def spoilt(content, rng):
    return rng.choice([damaged, mutated, mutated])(content, rng)


LETTER = page(1, lines=2, width=320)
IMAGES = {
    "JPEG": encoded(LETTER, "JPEG"),
    "progressive JPEG": encoded(LETTER.convert("RGB"), "JPEG", progressive=True),
    "PNG": encoded(LETTER),
    "TIFF": encoded(LETTER, "TIFF"),
    "LZW": encoded(LETTER, "TIFF", compression="tiff_lzw"),
    "Group 4": encoded(LETTER.convert("1", dither=0), "TIFF", compression="group4"),
    "pages of TIFF": as_pages([LETTER, LETTER]),
    "JPEG 2000": encoded(LETTER, "JPEG2000"),
    "WebP": encoded(LETTER, "WEBP"),
    "PDF": encoded(LETTER, "PDF", creationDate=None, modDate=None),
}


def check_answer(answer):
    assert answer.elapsed.total_seconds() < 30
    if answer.status_code != 200:
        assert answer.status_code in (413, 422), answer.text
        assert answer.headers["content-type"] == "application/problem+json"
        assert answer.json()["field"] == "document"


@pytest.mark.parametrize("kind", IMAGES)
@tries(10)
@given(chance)
def test_a_damaged_image_is_answered_or_refused(server, kind, rng):
    check_answer(post(server, "/v1/embed", document=damaged(IMAGES[kind], rng)))


@pytest.fixture(scope="module")
def embedding(server):
    answer = post(server, "/v1/embed", document=IMAGES["PNG"])
    assert answer.json()["vector"]
    return answer.content


@tries(100)
@given(chance)
def test_a_damaged_embedding_is_answered_or_refused(server, embedding, rng):
    check_answer(post(server, "/v1/score", document=spoilt(embedding, rng), known=embedding))


METS = b"""<?xml version="1.0" encoding="UTF-8"?>
<mets xmlns="http://www.loc.gov/METS/" xmlns:x="http://www.w3.org/1999/xlink" OBJID="7">
<dmdSec><mods><titleInfo><title>Letters</title></titleInfo></mods></dmdSec><fileSec>
<fileGrp USE="MAX"><file ID="a" MIMETYPE="image/tiff"><FLocat x:href="a.tif"/></file>
<file ID="b"><FLocat x:href="http://archive.invalid/b.jpg"/></file></fileGrp></fileSec>
<structMap TYPE="PHYSICAL"><div><div TYPE="page" ORDER="2"><fptr FILEID="a"/></div>
<div TYPE="page" ORDER="1" ORDERLABEL="1r"><fptr FILEID="b"/></div></div></structMap></mets>"""
EXPORT = b"""Fonds 12;;\r
id;title;image\r
1;"Letter; 1812";a.png|http://archive.invalid/b.jpg\r
2;Bundle;v3.json\r
3;Will;http://archive.invalid/3/manifest\r
"""


@pytest.fixture(scope="module")
def catalogues():
    """By file name. The site only writes the manifests, and is never asked for anything."""
    with Site() as site:
        site.host = "archive.invalid"
        for version in (2, 3):
            site.manifest(f"v{version}", [[b""], [b""]], version)
    old, new = (site.answers[f"/v{version}/manifest"][0].body for version in (2, 3))
    members = [json.loads(old), {"id": "v3.json"}, {"id": site.url("/gone")}]
    collection = json.dumps({"type": "Collection", "items": members, "next": "v2.json"}).encode()
    return {"v2.json": old, "v3.json": new, "all.json": collection, "m.xml": METS, "e.csv": EXPORT}


@pytest.fixture
def shelf(catalogues, tmp_path):
    for name, content in catalogues.items():
        (tmp_path / name).write_bytes(content)
    return tmp_path


def listed(source):
    with Fetcher(allowed_hosts=()) as fetcher:  # no damaged URL may be fetched
        return list_items([source], fetcher)


@pytest.mark.parametrize("name", ["v2.json", "v3.json", "all.json", "m.xml", "e.csv"])
def test_a_damaged_catalogue_is_listed_or_refused(shelf, catalogues, name):
    assert len(listed(shelf / name)) >= 2

    @tries(100)
    @given(chance)
    def check(rng):
        content = (spoilt if name.endswith(".json") else damaged)(catalogues[name], rng)
        (shelf / name).write_bytes(content)
        # On this machine, a damaged path in an export could name any folder to be searched.
        for source in [Document(content, name), shelf / name][: 1 if name == "e.csv" else 2]:
            with contextlib.suppress(SamehandError):
                for item in listed(source):  # all of it goes into the results
                    "".join([*item[:5], item.problem]).encode(errors="surrogateescape")

    check()


@pytest.mark.parametrize(
    "content",
    [b"<mets>" * 5000 + b"</mets>" * 5000, b'{"label": ' + b"[" * 700 + b"]" * 700 + b"}"],
    ids=["METS", "IIIF"],
)
def test_a_catalogue_cannot_be_nested_without_end(tmp_path, content):
    (tmp_path / "deep.jsonld").write_bytes(content)
    with pytest.raises(LimitError, match="nested deeper"):
        listed(tmp_path / "deep.jsonld")


@tries(200)
@given(chance)
def test_a_damaged_training_manifest_is_read_or_refused(tmp_path, rng):
    for name in ("a.png", "b.png"):
        (tmp_path / name).touch()
    manifest = tmp_path / "train.csv"
    manifest.write_bytes(
        damaged(b"path,writer,document\n" + b'a.png,"A, B",1\nb.png,C,\n' * 8, rng)
    )
    with contextlib.suppress(SamehandError):
        assert all(row.writer and row.path.is_file() for row in read_manifest(manifest))


# All stages of a model in a few hundred bytes, so that damage hits structure and not weights.
GRAPH = """
<ir_version: 10, opset_import: ["" : 18]>
tiny (uint8[n, 16, 16] fragments, float[m, 8] totals, float[m, 8] left, float[k, 8] right)
    => (float[n, 8] features, float[m, 8] embeddings, float[m, k] score, float[m, k] familiarity,
        float[m, k] log10_lr)
<int64[2] sides = {1, 2}, int64[1] last = {-1}, float[8] weights = {1, 0, 0, 0, 0, 0, 1, 2}> {
    ink = Cast<to = 1>(fragments)
    mean = ReduceMean<keepdims = 0>(ink, sides)
    column = Unsqueeze(mean, last)
    features = Mul(column, weights)
    embeddings = LpNormalization(totals)
    across = Transpose(right)
    score = MatMul(left, across)
    familiarity = Abs(score)
    each = Unsqueeze(score, last)
    past = GreaterOrEqual(each, "table/edges")
    ones = Cast<to = 7>(past)
    bin = ReduceSum<keepdims = 0>(ones, last)
    log10_lr = Gather("table/log10_lr", bin)
}"""


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    """The content of its files."""
    sampling = {"height": 16, "width": 16, "scales_px": [8], "most": 4, "region": 2}
    origin = Origin(
        recipe="tiny", kind="pair", preprocessing=sampling, sources={}, calibration_sources={}
    )
    bins = {"edges": [0], "log10_lr": [-2, 2], "probability": [0.01, 0.99], "count": [5, 5]}
    graphs = {precision: onnx.parser.parse_model(GRAPH) for precision in GRAPHS}
    folder = tmp_path_factory.mktemp("tiny") / "bundle"
    write_bundle(folder, origin, graphs, Table(method="isotonic", prior=0.5, **bins))
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def sealed(files):
    """With the checksums and the id that a faulty writer would have given them."""
    with contextlib.suppress(ValueError, TypeError, KeyError, RecursionError):
        fields = json.loads(files["bundle.json"])
        origin = Origin(**{name: fields[name] for name in Origin.model_fields})
        sums = {name: hashlib.sha256(files[name]).hexdigest() for name in fields["checksums"]}
        fields |= {"checksums": sums, "id": _content_id(origin, sums)}
        return files | {"bundle.json": json.dumps(fields).encode()}
    return files


def loaded(folder, files, precision="int8"):
    for name, content in files.items():
        (folder / name).write_bytes(content)
    return Model(folder, device="cpu", precision=precision, threads=1)


@pytest.mark.parametrize("name", ["bundle.json", "bins.json", *GRAPHS.values()])
def test_a_damaged_bundle_works_or_is_refused(bundle, tmp_path, name):
    precision = "float" if name == GRAPHS["float"] else "int8"

    def answer(files):
        model = loaded(tmp_path, files, precision)
        letter = model.embed(IMAGES["TIFF"])
        return model.score(letter, [letter])

    assert answer(sealed(bundle)).log10_lr == 2

    @tries(80)
    @given(chance)
    def check(rng):
        files = bundle | {name: (spoilt if name.endswith(".json") else damaged)(bundle[name], rng)}
        with contextlib.suppress(SamehandError):
            assert (
                0 <= (answer(sealed(files) if rng.random() < 0.9 else files).probability or 0) <= 1
            )

    check()


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("Transpose", "Transposed", "does not run"),
        ("[n, 16, 16]", "[n, 16, 32]", "does not run"),
        ("[n, 16, 16]", "[1, 16, 16]", "does not run"),
        ("Abs(score)", "MatMul(score, right)", "does not run"),
        ("Mul(column, weights)", "Div(column, weights)", "out of range"),
        ("LpNormalization(totals)", "Exp(totals)", "out of range"),
    ],
)
def test_a_graph_that_parses_but_cannot_answer_is_refused(bundle, tmp_path, old, new, cause):
    graph = onnx.parser.parse_model(GRAPH.replace(old, new))
    set_table(graph, Table.model_validate_json(bundle["bins.json"]))
    files = sealed(bundle | {GRAPHS["int8"]: graph.SerializeToString()})
    with pytest.raises(BundleError, match=cause):
        loaded(tmp_path, files).embed(IMAGES["TIFF"])


def zipped(members, method=zipfile.ZIP_STORED):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, method)
    return file.getvalue()


@pytest.fixture
def members():
    """Those of an export of one author."""
    image = encoded(LETTER.resize((40, 20)))
    sample = {"file": "samples/1.png", "sha256": hashlib.sha256(image).hexdigest(), "name": "a.png"}
    sample |= {"page": 1, "region": [0, 0, 30, 20], "created": "2020-02-02T00:00:00Z"}
    index = {"format": 1, "authors": [{"id": "anna", "samples": [sample]}]}
    return {sample["file"]: image, "authors.json": json.dumps(index).encode()}


def test_a_damaged_export_is_refused_or_leaves_authors_that_work(members, model, store):
    authors = Authors(store)

    def round_trip(content):
        imported = import_authors(authors, io.BytesIO(content), "export")
        export_authors(authors, [], io.BytesIO())
        for one in imported:
            Hands(store, model).show(one.author).model_dump_json()
            authors.remove(one.author)
        return imported

    assert round_trip(zipped(members))[0].added == 1

    @tries(150)
    @given(chance)
    def check(rng):
        methods = zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA
        outside = damaged(zipped(members, rng.choice(methods)), rng)
        inside = zipped(members | {"authors.json": spoilt(members["authors.json"], rng)})
        with contextlib.suppress(SamehandError):
            round_trip(rng.choice([outside, inside]))
        assert not authors.summaries()

    check()


@pytest.mark.parametrize(
    ("created", "method", "cause"),
    [
        (b"0001-01-01T00:00:00+23:00", zipfile.ZIP_STORED, "created"),
        (b"9999-12-31T23:00:00-23:00", zipfile.ZIP_STORED, "created"),
        (b"2020-02-02T00:00:00Z", zipfile.ZIP_BZIP2, "must be stored or deflated"),
    ],
)
def test_an_export_that_would_do_harm_later_is_refused(members, store, created, method, cause):
    members["authors.json"] = members["authors.json"].replace(b"2020-02-02T00:00:00Z", created)
    with pytest.raises(UnreadableFileError, match=cause):
        import_authors(Authors(store), io.BytesIO(zipped(members, method)), "export")
