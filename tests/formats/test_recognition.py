import gzip
import io
import pickle
import random
import tarfile
import zipfile

import pytest

import feedline as fl
from feedline.formats.recognition import recognise
from feedline.formats.registry import FORMATS, given_format
from feedline.sources.files import resolve

CRITEO = "\t".join(["0", *map(str, range(13)), *["68fd1e64"] * 26]) + "\n"
SAMPLES = [
    ("libsvm", "1 3:0.5 7:1\n0 2:1\n"),
    ("libsvm", "+1\t3:0.5\t7:1 # 1:2:3, output\n"),
    ("libsvm", "# a note, with: punctuation\n0\n1\n0\n1 3:1\n"),
    ("libsvm", "2 qid:1\n"),
    ("libsvm", "1:0.5 qid:3 1:2\n"),
    ("libsvm", "1:0.5 1:2\n0:2 4:1\n1 1:2\n"),
    ("libsvm", "2 10 5\n1,4 3:1\n 2:1\n"),
    ("libsvm", "1 1:abc\n"),
    ("libsvm", "1 -4:1\n"),
    ("libsvm", "python 2:2.5\n"),
    ("libsvm", "1 1:2:3\n0 1:1\n1 2:1\n"),
    ("libsvm", "My clicks, May\n1 3:1\n"),
    ("libffm", "1 0:3:0.5 1:7:1\n0\n"),
    ("ipinyou", "0 230\n0 230 0:1 90280:1\n"),
    ("slots", "click:1 a:0 a:5\nclick:0 b:7\n"),
    ("slots", "1:7 2:9\n1:3 click:0\n"),
    ("slots", "a:1 junk\n"),
    ("slots", "type:1 dimension:3 name:5\n"),
    ("pointer", "0.1 0.2 .3 4e-1 output 1 2 1\n"),
    ("pointer", "1 2 3 4 output 1 2 1\n5 6 7 8\n"),
    ("tsplib", "NAME: a\nTYPE: TSP\nDIMENSION: 1\nEDGE_WEIGHT_TYPE: EUC_2D\n"),
    ("jsonl", '{"a": 1, "b": "#2"}\n{"a": 3, "b": "4"}\n'),
    ("jsonl", '// exported\n{"a": 1}\n{"a": 3}\n'),
    ("criteo", CRITEO * 2),
    ("criteo", CRITEO[2:]),
    ("criteo", "Day 1\n\n" + CRITEO),
    ("csv", "\t".join(f"C{place}" for place in range(40)) + "\n" + CRITEO * 3),
    ("csv", "full name\nAnn Example\n"),
    ("csv", "id,12:30,13:00,odds 2:1\n1,5,6,7\n"),
    ("csv", "0,1,2,label\n0.5,0.25,0.75,1\n"),
    ("csv", "country,2019,2020\nPeru,1.5,2.5\n"),
    ("csv", "user,item\n1,2\n"),
    ("csv", "Sales in May\n\nshop;total\nnorth;1,5\nsouth;2\n"),
    ("csv", "sep=;\nshop;total\nnorth;1,5\n"),
    ("csv", ",,\nx,y,output\n1,2,3\n"),
    ("csv", "id\ttime\n1\t12:30\n2\t13:45\n3\t9:00\n"),
    ("csv", "Arrivals\nid\ttime\n1\t12:30:00\n2\t13:45:10\n3\t09:00:00\n"),
    ("csv", "time,load\n12:30,5\n13:00,7\n"),
    ("csv", "id,when\n1,2020-01-01 12:30:00\n2,2020-01-02 08:00:00\n"),
    ("csv", "url\nhttp://example.org:80\nhttp://example.org/a\n"),
    ("csv", ",0,1\n0,0.5,0.25\n1,0.75,1.5\n"),
    ("csv", "user|name\n1|Ann\n"),
    ("csv", "id |name\n1 |Ann Lee\n2 |Bo Li\n"),
    ("csv", "when\n2020-01-01 12:30:00\n2020-01-02 08:00:00\n"),
    ("csv", "PAR1,PAR2\n1,2\n"),
]


def recognised(content, encoding="utf-8"):
    content = content.encode(encoding) if isinstance(content, str) else content
    return recognise(resolve(io.BytesIO(content)), encoding)


@pytest.mark.parametrize(("name", "text"), SAMPLES)
def test_content_decides_however_it_was_saved(name, text):
    found = [
        recognised(text),
        recognised(text.rstrip("\n")),
        recognised(text.replace("\n", "\r\n")),
        recognised(text.replace("\n", "\r")),
        recognised("\ufeff" + text),
        recognised("\n \n" + text.replace("\n", " \n\n")),
        recognised(text, "utf-16"),
        recognised(text, "cp1252"),
        recognised(gzip.compress(text.encode())),
    ]
    assert found == [name] * len(found)


@pytest.mark.parametrize(
    ("text", "line", "advice"),
    [
        ("1\t2\t3.5\n4\t5\t1\n", 1, 'names=.*"ratings"'),
        ("My ratings\n\n1,2,3.5\n4,5,1\n", 3, 'names=.*"ratings"'),
        ("sep=;\n1;2;3,5\n4;5;1\n", 2, '"ratings"'),
        ('"1","2","3"\n', 1, '"ratings"'),
        ("1,30,20,10,1100\n2,5,5,5,10,5,2.5,162.5\n", 1, '"orders"'),
        ("1::1193::5::978300760\n1::661::3::978302109\n", 1, r"fl.Csv\(names="),
        ("0.1 0.2 0.3 0.4\n0.5 0.6 0.7 0.8\n", 1, '"pointer"'),
        ("1 4 9\n0 7\n", 1, "binary=True"),
        ("\n0:1 435:3\n0:1 114:3\n", 2, '"slots".*value_first.*"libsvm"'),
        ("1 a:1 b:2\n0 a:3\n", 1, "expected a header"),
        ("d1 3:0.5 7:1\nd2 4:0.25\nd3 5:1\n", 1, "expected a header"),
        ("1 |f a:1 b\n0 |f c:2\n", 1, "Vowpal Wabbit"),
        ("1 |u 1 |i 105\n", 1, "Vowpal Wabbit"),
        ("-1 0.5 'a|f price:.23\n", 1, "Vowpal Wabbit"),
        ("1 | price:.23 sqft:.25\n", 1, "Vowpal Wabbit"),
        ("% Iris\n@RELATION x\n@attribute a real\n@data\n1\n", 2, "ARFF"),
        ("x y\n1 2\n3 4\n", 1, 'delimiter=" "'),
        ("\n\r\nuser item\nA1 B20\nA2 B30\n", 3, 'delimiter=" "'),
        ("116\t341\tNA\n621\t862\t1.6\n", 1, "names="),
        ("n/a\t341\t3.7\n621\t862\t1.6\n", 1, "names="),
        ("1,Toy Story,1995\n2,Heat,1995\n", 1, "names="),
    ],
)
def test_what_is_ambiguous_says_what_to_pass(text, line, advice):
    with pytest.raises(fl.FormatError, match=advice) as caught:
        recognised(text)
    assert caught.value.line == line


def test_foreign_files_are_named():
    with tarfile.open(fileobj=(archive := io.BytesIO()), mode="w:gz") as tar:
        tar.addfile(tarfile.TarInfo("train.txt"))
    with zipfile.ZipFile(workbook := io.BytesIO(), "w") as parts:
        parts.writestr("xl/workbook.xml", "<workbook/>")
    for content, what in {
        b"\x03" + bytes(7) + b"\xb0\x99\x49\x0e\n\x01\x00": "TFRecord",
        archive.getvalue(): "tar archive",
        pickle.dumps([1]): "pickle",
        workbook.getvalue(): "Excel",
        b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1": "Excel",
        b"\x89HDF\r\n\x1a\n": "HDF5",
        b"7z\xbc\xaf\x27\x1c": "Unpack",
        b"%%MatrixMarket matrix coordinate real general\n2 2 1\n1 1 0.5\n": "Matrix Market",
        b"\n<!DOCTYPE html>\n<title>Quota exceeded</title>": "web page",
        "1 3:1\n".encode("utf-16"): "encoding=",
        "1 3:1\n".encode("utf-16-be"): "encoding=",
    }.items():
        with pytest.raises(fl.FormatError, match=what):
            recognised(content)


def test_empty_files_are_passed_over():
    for text in (b"", b"\n \r\n", b"\xef\xbb\xbf", b"# nothing\n"):
        assert len(fl.read(io.BytesIO(text))) == 0
    assert list(fl.read([io.BytesIO(), io.BytesIO(b"a:1")]).schema) == ["a"]


def test_records_past_the_first_bytes_are_found():
    assert recognised("# note\n" * 50_000 + "a:1\n") == "slots"
    assert recognised("0.25 0.5 " * 50_000 + "output 1 2\n") == "pointer"
    assert recognised("1 " + "7:1 " * 2_000_000) == "libsvm"


def test_lines_are_counted_past_millions_of_blank_ones():
    assert recognised("\n" * 3_000_000 + "1 3:1\n") == "libsvm"
    with pytest.raises(fl.FormatError, match=":2000001: expected a header"):
        recognised("\r\n" * 2_000_000 + "1,2,3\n")


def test_any_text_gives_a_name_or_a_format_error():
    rng = random.Random(0)
    words = ["1", "0.5", "a", "qid", "output", "sep=", *':,;\t \n\n"#-ö\r']
    names = set()
    for _ in range(1500):
        try:
            names.add(recognised("".join(rng.choices(words, k=rng.randrange(25)))))
        except fl.FormatError as error:
            assert error.line
    assert {"libsvm", "slots", "csv"} <= names <= set(FORMATS)


def test_real_files_read_without_a_format(real_data, expected):
    advice = {
        "ratings": '"ratings"',
        "tisas_sample.txt": "names=",
        "svmlight_multilabel.txt": "multilabel=True",
        "yeast_test.txt": "multilabel=True",
        "convex_hull_5_test.txt": 'task="hull"',
        "slot_dnn.txt": "value_first=True",
        "svmlight_invalid.txt": ':1: expected a label, found "python"',
    }
    for name in {*expected, "libsvm/svmlight_invalid.txt"}:
        path, facts = real_data / name, expected.get(name, {})
        if wanted := advice.get(path.name) or advice.get(path.parent.name):
            with pytest.raises(fl.FormatError, match=wanted):
                fl.read(path)
        elif facts["format"] != "featindex":
            assert recognise(resolve(path), "utf-8") == facts["format"], name
            assert len(fl.read(path)) == facts["rows"], name


def test_formats_by_name():
    assert [given_format(name.upper()).name for name in FORMATS] == list(FORMATS)
    with pytest.raises(ValueError, match='"libsvm", "libffm"'):
        given_format("svm")
    with pytest.raises(ValueError, match=r"fl\.Libsvm\(\)"):
        given_format(fl.Libsvm)
