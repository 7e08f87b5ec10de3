import gzip
import io
import json
import os
import pickle

import numpy as np
import pytest

from wfa2formal.alphabet import Alphabet
from wfa2formal.errors import FileError, LimitError, SampleError
from wfa2formal.samples import read_sequences, reader

CLEAN = [["a", "b,c"], ["é"], ["b", "a", "a"]]
TEXT = "a b,c\né\nb a a\n"
FILES = [
    ("s.txt", TEXT),
    ("s", "\n  a\tb,c \n\n \né\n\ufeffb  a a"),
    ("s.jsonl", '["a", "b,c"]\n\n"é"\n{"id": 3, "Text": "b a a"}\n'),
    ("s.txt", '{"tokens": ["a", "b,c"], "text": "other"}\n["\\u00e9"]\n["b","a","a"]'),
    ("s.json", json.dumps(CLEAN, indent=1)),
    ("s.json", json.dumps(CLEAN)),
    ("s.json", "\n".join(map(json.dumps, CLEAN))),
    ("s.csv", 'id,text\n1,"a b,c"\n2,é\n3,"b a\na"\n'),
    ("S.CSV", 'id, TEXT , label\n1, "a b,c", x\n,,\n2, é, y\n3, b a a, x,\n'),
    ("s.csv", "sep=;\nReviews, week 3;;\n;;\nText;label;\na b,c;x;\né;y;\nb a a;x;\n"),
    ("s.csv", "text\n" + TEXT),
    ("s.csv", "label|text\nx|a b,c\nx|é\nlabel|text\nx|b a a\n"),
    ("s.tsv", 'note\ttext\n"so" good\ta b,c\n\té\n"\tb a a\n'),
    ("s.txt", "label\ttext\nx\ta b,c\ny\té\nx\tb a a\n"),
    ("s.spice", "3 4\n2 a b,c\n1 é\n3 b a a\n"),
    ("s.csv", 'id,text,mass\n,,kg\n1,"a b,c",2\n2,é,1\n3,b a a,3\n'),
    ("s.csv", 'id,text\n-,\n1,"a b,c"\n2,é\n3,b a a\n'),
    ("abbadingo.dat", "3 4\n1 2 a b,c\n-1 1 é\nyes 3 b a a\n"),
    ("flexfringe.dat", "3:1 4:2\n1 2:7 a:1,2 b,c:3,4/x\n0 1:7 é:0,0\n1 3:7 b:1,1 a:1,1 a:2,2\n"),
    ("s.csv", 'id,text,n\n1,"a b,c",2\nSubtotal,,2\n2,é,1\n3,b a a,3\nGrand Total:,,6\n'),
]
SAVED = {
    "plainly": str.encode,
    "on Windows": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "by PowerShell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "big end first": lambda text: f"\ufeff{text}".encode("utf-16-be"),
    "compressed": lambda text: gzip.compress(text.encode()),
}


@pytest.fixture
def read(tmp_path):
    def read(name, content, **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_sequences(tmp_path / name, **options)

    return read


def saved(save, *arrays, **named):
    stream = io.BytesIO()
    save(stream, *arrays, **named)
    return stream.getvalue()


@pytest.mark.parametrize("how", SAVED)
@pytest.mark.parametrize(("name", "text"), FILES)
def test_each_format_gives_the_same_sequences_twice(read, name, text, how):
    sample = read(name + ".gz" * (how == "compressed"), SAVED[how](text))
    assert list(sample) == list(sample) == CLEAN


@pytest.mark.parametrize(
    "text", ["[ ]\n[ [ ] ]\n{ }\n", "2 1\n1 0\n0 0 1\n", "1 0\n", '"a" b\n', "text\nmore text\n"]
)
def test_plain_text_is_not_taken_for_another_format(read, text):
    assert list(read("s.txt", text)) == [line.split() for line in text.splitlines()]


def test_structured_formats_keep_empty_sequences(read):
    for name, text in [("s.jsonl", '[]\n"0"'), ("s.csv", "id,text\n1,\n2,0"), ("s", "2 1\n0\n1 0")]:
        assert list(read(name, text)) == [[], ["0"]]


@pytest.mark.parametrize(
    "text", ['text\na\n""\n\nb\n', "text\na\n \nb\n", 'id,text\n1,a\n"",""\n,\n\n2,b\n']
)
def test_an_empty_record_is_kept_and_a_gap_is_not(read, text):
    assert list(read("s.csv", text)) == [["a"], [], ["b"]]


def test_the_copy_of_a_pipe_has_no_name_and_serves_two_readers(monkeypatch, tmp_path):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    rows = [[str(number)] for number in range(9000)]
    for content in "\n".join(row[0] for row in rows).encode(), saved(np.savez, x=rows):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(content)))
        sample = read_sequences("-")
        assert list(zip(sample, sample, strict=True)) == list(zip(rows, rows, strict=True))
        assert not list(tmp_path.iterdir())


def test_a_column_or_field_can_be_named(read):
    assert list(read("s.txt", "text,body\nx,a b\n", column="Body")) == [["a", "b"]]
    assert list(read("s.jsonl", '{"text": "x", "body": "a b"}', column="body")) == [["a", "b"]]
    archive = saved(np.savez, x=["x"], body=["a b"])
    assert list(read("s.npz", archive, column="body")) == [["a", "b"]]


@pytest.mark.parametrize(
    "content",
    [
        saved(np.save, np.array(TEXT.splitlines())),
        saved(np.save, np.array([["a", "b,c", ""], ["é", "", ""], ["b", "a", "a"]])),
        gzip.compress(saved(np.save, np.array(TEXT.splitlines()))),
        saved(np.savez, *map(np.array, CLEAN)),
        saved(np.savez, X=[[0, 2, 0], [3, 0, 0], [1, 0, 0]], y=[0, 1, 0], lengths=[2, 1, 3]),
    ],
    ids=["texts", "padded", "gzip", "ragged", "ids"],
)
def test_arrays(read, content):
    alphabet = Alphabet(("a", "b", "b,c", "é"))
    assert [alphabet.decode(ids) for ids in alphabet.encode(read("s.np", content))] == CLEAN


def test_standard_input_and_pipes_can_be_read_twice(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(TEXT.encode()))))
    out, into = os.pipe()
    os.write(into, TEXT.encode())
    os.close(into)
    for sample in map(read_sequences, ("-", f"/dev/fd/{out}")):
        assert list(sample) == list(sample) == CLEAN
    os.close(out)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("s.txt", "\n \n", "s.txt is empty"),
        ("s.csv", "id,text\n", "s.csv is empty"),
        ("s.txt", TEXT.encode("utf-16")[:-1], "not UTF-8"),
        ("s.txt", TEXT.encode("utf-32"), "not UTF-8"),
        ("s.txt", "20 2\n" + "0 2 a b\n" * 19 + "1 3 a\n", "line 21: in an Abbadingo"),
        ("s.txt", "0 1 a\n1 2 a b\n0 0\n" * 3, "Abbadingo file. Its first line"),
        ("s.csv", "time,volts,text\ns,V,1\n0,4.9,1 2\n5,5.1,2 2\n", "line 2: .* units"),
        ("s.csv", "day,text\ndate,words\n2020-01-01,a\n2020-01-02,b\n", "line 2: .* units"),
        ("s.csv", "label,text\n[-],[words]\nx,a\ny,b\n", "line 2: .* units"),
        ("s.csv", "text\nmV\n1 2\n2 2\n0.5\n", "line 2: .* units"),
        ("s.csv", "text,n\na,1\nb,2\nTotal,3\n", "line 4: .* a total"),
        ("s.csv", "id,text\n1,a\n2,b\nTotal,2\n", "line 4: .* a total"),
        ("s.csv", "id,text,n\n1,a,1\n2,b,2\n,,3\n", "line 4: .* a total"),
        ("s.csv", "id,text,n\n1,a,1\n2,b,2\nMittel,,1.5\n", "line 4: .* a total"),
        ("piped", "id,review\n1,a b\n2,b\n", "line 1: .* table .*--column"),
        ("piped", "Week 3\n\nreview;mood\n" + "a b;good\n" * 9, "line 3: .* table .*--column"),
        ("piped", ',body\n0,"a, b"\n1,"a\nb"\n2,b\n', "line 1: .* table"),
        ("piped", "ham\ta b\nspam\tb\n" * 5, "line 1: .* table .* header row"),
        ("s.txt", "a b\n".encode("utf-16-le"), "not UTF-8"),
        ("s.txt", TEXT.encode("cp1252"), "not UTF-8"),
        ("s.gz", gzip.compress(TEXT.encode())[:-6], "damaged or truncated"),
        ("s.jsonl", '["a"]\n\n["b",\n', "s.jsonl, line 3: not valid JSON"),
        ("s.jsonl", '{"txt": "a"}', "line 1: no field .* Did you mean 'txt'"),
        ("s.jsonl", '{"text": null}', "line 1: expected a string"),
        ("s.jsonl", "[" * 100_000, "too deep"),
        ("s.csv", "id,body\n1,a\n", "no column is called 'text'.*--column"),
        ("s.csv", "text,Text\na,b\n", "two columns"),
        ("s.csv", 'id,text\n1,"a\nb"\n2,a, b\n', "s.csv, line 4: the row has 3 cells"),
        ("s.csv", 'id,text\n1,"a\n2,b\n', "line 2: the row cannot be read"),
        ("s.txt", "20 2\n" + "1 0\n" * 10, "announces 20 sequences, but 10"),
        ("s.txt", "20 2\n" + "1 0\n" * 19 + "3 0\n", "line 21: in a SPiCe"),
        ("s.npy", saved(np.save, np.array([[1], [1, 2]], object)), "holds object values"),
        ("s.npy", saved(np.save, np.zeros((9, 9)))[:-8], "as NumPy data"),
        ("s.npy", saved(np.save, np.arange(3)), "one row per sequence"),
        ("s.npz", saved(np.savez, a=[[1]], b=[[1]]), "--column"),
        ("s.npz", saved(np.savez, x=[[1]], lengths=[2]), "`lengths`"),
        ("s.pkl", pickle.dumps(CLEAN), "not UTF-8"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_a_faulty_file_is_refused_with_its_cause(read, name, content, message):
    with pytest.raises((SampleError, FileError), match=message):
        list(read(name, content))


def test_a_missing_file_is_refused_at_once(tmp_path):
    with pytest.raises(FileError, match=r"Cannot read the sample .*none\.txt"):
        read_sequences(tmp_path / "none.txt")


def test_an_unknown_token_is_located(read):
    with pytest.raises(SampleError, match=r"s\.txt, line 602: the token 'c'"):
        Alphabet(("a", "b")).encode(read("s.txt", "a b\n\n" * 300 + "a\nb c\n"))


def test_limits(read, monkeypatch):
    header = {"descr": "<f8", "fortran_order": False, "shape": (10**9, 10**9)}
    with pytest.raises(LimitError, match="GiB"):
        list(read("s.npy", saved(np.lib.format.write_array_header_1_0, header)))
    monkeypatch.setattr(reader, "MAX_LINE_CHARACTERS", 10)
    with pytest.raises(LimitError, match="line 2"):
        list(read("s.txt", "a\n" + "a " * 10))


def test_a_sentence_about_text_is_no_header(tmp_path):
    (tmp_path / "s.txt").write_text("call, text, or write\nthank you\n")
    assert list(read_sequences(tmp_path / "s.txt"))[1] == ["thank", "you"]


def test_a_table_under_a_title_is_known_without_its_ending(tmp_path):
    (tmp_path / "export").write_text("Monthly report\n\nid;Text\n1;a b\n2;b\n")
    assert list(read_sequences(tmp_path / "export")) == [["a", "b"], ["b"]]


def test_the_head_of_a_spice_file_is_not_read_as_text(tmp_path):
    (tmp_path / "s.txt").write_text("20000 4\n2 0 1\n1 3\n")
    with pytest.raises(SampleError, match="announces 20000"):
        list(read_sequences(tmp_path / "s.txt"))


@pytest.mark.parametrize(
    "text",
    [
        "well, thank you\nyes, of course\n" * 6,
        "a , b\n1 , a b\n" * 6,
        "on=1,up=0\non=0,up=0\n" * 6,
        "open\tread\tclose\nread\topen\tclose\n" * 6,
        "1,2 3,4\n2,2 0,1\n" * 6,
    ],
)
def test_regular_lines_are_not_taken_for_a_table(read, text):
    assert list(read("piped", text)) == [line.split() for line in text.splitlines()]


@pytest.mark.parametrize(
    "rows",
    [
        [("NA", "a"), ("1", "b"), ("2", "total")],
        [("total", "a"), ("partial", "b"), ("total", "")],
        [("1", "a"), ("2", "1 2"), ("3", "3"), ("4", "4"), ("5", "")],
    ],
)
def test_odd_records_are_not_taken_for_units_or_totals(read, rows):
    text = "key,text\n" + "".join(f"{key},{cell}\n" for key, cell in rows)
    assert list(read("s.csv", text)) == [cell.split() for _, cell in rows]
