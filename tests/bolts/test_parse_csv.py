import csv
import io
import random
from collections import Counter
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from bolts import Filter
from bolts.parse.csv import ParseCsv
from local_cluster import LocalCluster
from spouts import FileSpout, file, file_records
from tests.support.waiting import wait_until
from topology import Config, GraphError, Rows, Stream, TopologyBuilder, Unavailable
from topology.testing import Network, Simulation, run_bolt

SCHEMA = {"SensorID": str, "Humidity": float, "Count": int}
ROWS = [("a", 61.25, 3), ("b", 7.0, 4)]
WITH_HEADER = {
    "clean": "SensorID,Humidity,Count\na,61.25,3\nb,7,4\n",
    "mark and CRLF": "\ufeffSensorID,Humidity,Count\r\na,61.25,3\r\nb,7,4\r\n",
    "CR": "SensorID,Humidity,Count\ra,61.25,3\rb,7,4",
    "blank rows": "\n\nSensorID,Humidity,Count\n\na,61.25,3\n,,\n  \nb,7,4\n\n",
    "quoted": '"SensorID","Humidity","Count"\n"a","61.25","3"\n"b","7","4"',
    "other names and order": "count,note,sensor_id,HUMIDITY \n3,x,a,61.25\n4,,b,7",
    "semicolons": "SensorID;Humidity;Count\na;61,25;3\nb;7;4",
    "tabs": "SensorID\tHumidity\tCount\na\t61,25\t3\nb\t7\t4",
    "pipes": "SensorID|Humidity|Count\na|61.25|3\nb|7|4",
    "spaces": 'Count, SensorID, Humidity\n3, a, 61.25\n4, "b", 7',
    "titles": 'sep=,\nHumidity,,\n"Hall 2, east",2027-01-02\n\nCount,SensorID,Humidity\n3,a,61.25\n4,b,7',
    "numeric names": "Report, east\nSensorID,2027,Humidity,Count\na,1,61.25,3\nb,1,7,4",
    "trailing delimiters": "SensorID,Humidity,Count,\na,61.25,3,,\nb,7,4",
    "joined exports": "SensorID,Humidity,Count\na,61.25,3\nSensorID,Humidity,Count\nb,7,4",
    "no header": "a,61.25,3\nb,7,4\n",
}


def parse(*payloads, schema=SCHEMA, **options):
    encoded = [each.encode() if isinstance(each, str) else each for each in payloads]
    result = run_bolt(ParseCsv(schema, **options), [{"value": each} for each in encoded])
    assert not any(letter.traceback for letter in result.dead_letters)
    return result.emitted, [letter.reason for letter in result.dead_letters]


def reading(path, bolt, tasks=1, **config):
    builder = TopologyBuilder("csv", Config(**config))
    builder.set_spout("file", FileSpout(path), tasks)
    builder.set_bolt("parse", bolt, tasks).shuffle_grouping("file")
    return builder


@pytest.fixture
def parse_file(tmp_path):
    def parse_file(text, schema=SCHEMA, **options):
        (path := tmp_path / "a.csv").write_bytes(text.encode())
        with Simulation(reading(path, ParseCsv(schema, **options)).create_topology()) as simulation:
            letters = simulation.run().dead_letters
            return simulation.emitted("parse"), {each.values["line"]: each.reason for each in letters}

    return parse_file


@pytest.mark.parametrize("text", WITH_HEADER.values(), ids=WITH_HEADER)
def test_messages_and_files_give_the_same_rows_however_they_are_written(text, parse_file):
    assert parse(text) == (ROWS, [])
    assert parse_file(text) == (ROWS, {})


def test_messages_of_every_shape_keep_their_order_in_one_batch():
    single = ["a,61.25,3", "a;61,25;3\r\n", "\ufeffa,61.25,3\0", '"a","61,25",3,', "a\t61.25\t3.0"]
    emitted, reasons = parse(*single, *WITH_HEADER.values(), *single)
    assert (emitted, reasons) == (ROWS[:1] * 5 + ROWS * len(WITH_HEADER) + ROWS[:1] * 5, [])


@pytest.mark.parametrize(
    ("payload", "reason"),
    [
        ("", "the message is empty"),
        (" \r\n,,", "the message is empty"),
        (None, "is null"),
        (5, "not CSV as bytes or text"),
        (b"caf\xe9,1,2", "not UTF-8 at byte 3"),
        ('"a,1,2', "cut short"),
        ('"a"b,1,2', "not CSV"),
        ("a,1", "2 cell(s), but 3 are expected"),
        ("a,61,25,3", "4 cell(s), but 3 are expected"),
        ("SensorID,Humidity,Count\na,1,2\nb,61,25,3", "row 2 has 4 cell(s), but the header has 3"),
        ("a,NaN,3", "'Humidity' holds 'NaN', which is not a number"),
        ("a,,3", "'Humidity' is empty"),
        ("a,1,2\nb,1,2.5", "'Count' of row 2 holds '2.5', which is not a whole number"),
        ('a,"1,234",3', "ambiguous: the comma may mark thousands or decimals. Give ParseCsv decimal="),
        ("a;1.234;3", "'Humidity' holds '1.234', which is ambiguous"),
        ("SensorID,Humidty,Count\na,1,2", "no column for the field 'Humidity'"),
        ("Name,Feuchte,Zahl\na,1,2", "'Humidity' of row 1 holds 'Feuchte'"),
        ("SensorID,humidity,HUMIDITY,Count\na,1,2,3", "'Humidity' is ambiguous"),
        ("a,1,2\nSensorID,Count,Humidity\nb,3,4", "of row 2"),
        ("SensorID,Count,Humidity", "a header alone"),
        ("x" * 200_000 + ",1,2", "field limit"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_what_is_wrong_is_one_dead_letter_that_says_why(payload, reason):
    emitted, (found,) = parse("a,61.25,3", payload, "b,7,4")
    assert emitted == ROWS and reason in found


def test_an_open_quote_never_runs_into_the_next_message():
    emitted, reasons = parse('"a', 'b",1,2', "c,1,2")
    assert emitted == [('b"', 1.0, 2), ("c", 1.0, 2)] and len(reasons) == 1


@pytest.mark.parametrize("decimal", [None, ",", "."])
@pytest.mark.parametrize(
    "schema", [{"a": float}, {"a": str, "b": int | None}, {"a": Decimal, "b": str, "c": float}]
)
def test_a_messages_result_does_not_depend_on_its_neighbours(schema, decimal):
    chance = random.Random(1)
    cells = ["1", "2.5", "2,5", '"2,5"', "1.234", "1,234", "1,5e3", "", " 7", "x", "a", '"', "null", "007"]
    bolt = ParseCsv(schema, decimal=decimal)

    def results(payloads):
        result = bolt.transform(Rows(Stream("source", "default", ("value",)), [payloads]))
        parents = range(len(payloads)) if result.parents is None else result.parents
        rows = list(zip(parents, zip(*result.columns, strict=True), strict=True))
        return [
            str(result.errors.get(at) or [row for parent, row in rows if parent == at])
            for at in range(len(payloads))
        ]

    def message():
        delimiter = chance.choice(",;")
        rows = [chance.sample(list(schema), len(schema))] * chance.choice([0, 0, 1])
        rows += [chance.choices(cells, k=len(schema)) for _ in range(chance.choice([1, 1, 2]))]
        return "\n".join(map(delimiter.join, rows)).encode()

    for _ in range(60):
        payloads = [message() for _ in range(4)]
        assert results(payloads) == [results([payload])[0] for payload in payloads], payloads


def test_a_header_alone_in_the_expected_order_gives_nothing():
    assert parse("sensor_id,humidity,count", "a,61.25,3") == (ROWS[:1], [])


def test_a_value_may_be_the_name_of_a_field():
    assert parse("level,2", "name,3", schema={"name": str, "level": int | None}) == (
        [("level", 2), ("name", 3)],
        [],
    )


def test_a_header_is_found_where_all_fields_are_text(parse_file):
    schema, text = {"name": str, "town": str}, "Staff\nTown,Name\nOslo,Ann\nTown,Name\nBern,Urs"
    assert parse(text, schema=schema)[0] == parse_file(text, schema)[0] == [("Ann", "Oslo"), ("Urs", "Bern")]
    assert parse("name,town", "Ann,Oslo", schema=schema) == ([("Ann", "Oslo")], [])
    assert "no column for the field 'town'" in parse("name,city\nAnn,Oslo", schema=schema)[1][0]


def test_a_delimiter_in_doubt_takes_an_option():
    schema = {"id": str, "level": float}
    emitted, (reason,) = parse("a,1", "a;b,2", "a;1,5", schema=schema)
    assert emitted == [("a", 1.0), ("a;b", 2.0)] and "delimiter may be ',' or ';'" in reason
    assert parse("a;1,5", schema=schema, delimiter=";") == ([("a", 1.5)], [])


@pytest.mark.parametrize(
    ("decimal", "expected"), [(",", [1.234, 1234.0, 1234.5, 2.5]), (".", [1234.0, 1.234, 1234.5, 2.5])]
)
def test_a_decimal_mark_in_doubt_takes_an_option(decimal, expected):
    payloads = [f"a;{cell};1" for cell in ["1,234", "1.234", "1.234,5", "1,234.5", "2,5", "2.5"]]
    emitted, reasons = parse(*payloads, decimal=decimal)
    assert [row[1] for row in emitted] == expected and len(reasons) == 2
    assert [row for payload in payloads for row in parse(payload, decimal=decimal)[0]] == emitted


def test_columns_give_the_order_unless_there_is_a_header(parse_file):
    columns = ["Count", "unused", "SensorID", "Humidity"]
    assert parse("3,x,a,61.25", "SensorID,Humidity,Count\nb,7,4", columns=columns) == (ROWS, [])
    assert parse_file("3,x,a,61.25\n4,y,b,7", columns=columns) == (ROWS, {})


def test_types():
    schema = {"at": datetime, "day": "%d/%m/%Y", "on": date, "ok": bool, "sum": Decimal}
    moment = datetime(2027, 1, 2, tzinfo=UTC)
    expected = (moment, datetime(2027, 2, 1), date(2027, 1, 2), True, Decimal("1.50"))
    for at in ["2027-01-02T00:00:00Z", "2027-01-02 01:00+01", "1798848000", "1798848000000"]:
        assert parse(f"{at},01/02/2027,2027-01-02,TRUE,1.50", schema=schema) == ([expected], [])
    assert "'at' holds '01/02/2027'" in parse("01/02/2027,01/02/2027,2027-01-02,1,1", schema=schema)[1][0]


def test_empty_cells_and_absent_columns():
    schema = {"id": int, "text": str, "note": str | None, "level": float | None}
    assert parse("1,,,", "id,text\n2,x", schema=schema) == ([(1, "", None, None), (2, "x", None, None)], [])


def test_kept_fields_follow_each_row():
    result = run_bolt(
        ParseCsv({"n": int}, keep=["to"]), [{"value": "1\n2", "to": 8}, {"value": "3", "to": 9}]
    )
    assert result.emitted == [(1, 8), (2, 8), (3, 9)]


@pytest.mark.parametrize("delimiter", ",;\t|")
def test_any_text_comes_back_from_a_file_however_it_is_cut_into_blocks(delimiter, parse_file, monkeypatch):
    monkeypatch.setattr(file, "_BLOCK_BYTES", 61)
    choose = random.Random(delimiter).choices
    pieces = [
        '"',
        '""',
        ",",
        ";",
        "\t",
        "|",
        "\n",
        "\r\n",
        "\r",
        " ",
        "\\",
        "é🙂",
        "\u2028",
        "\x0c",
        "x",
        "1",
    ]
    rows = [(n, *("".join(choose(pieces, k=n % 7)) for _ in "ab")) for n in range(300)]
    csv.writer(text := io.StringIO(), delimiter=delimiter).writerows([("n", "a", "b"), *rows])
    schema = {"n": int, "a": str, "b": str}
    assert parse_file(text.getvalue(), schema) == (rows, {})
    assert parse(text.getvalue(), schema=schema) == (rows, [])


def test_a_bad_record_in_a_file_costs_only_itself(parse_file, monkeypatch):
    monkeypatch.setattr(file_records, "MAX_QUOTED_BYTES", 20)
    text = 'SensorID,Humidity,Count\n"a\nb",1,1\n"cut\n"c",2,2\n5" disk,3,3\nd,x,4\n"cut\n' + "e,5,5\n" * 9
    emitted, reasons = parse_file(text + 'f",6,6\n"cut')
    assert emitted == [("a\nb", 1, 1), ("c", 2, 2), ('5" disk', 3, 3), *[("e", 5, 5)] * 9, ('f"', 6, 6)]
    assert list(reasons) == [4, 7, 8, 19]


@pytest.mark.parametrize(
    ("text", "reason"),
    [("Name,Zahl,Feuchte\na,1,2", "no header with"), ("SensorID,Zahl,Humidity\na,1,2", "field 'Count'")],
)
def test_a_file_under_an_unknown_header_is_not_read_by_position(parse_file, text, reason):
    emitted, reasons = parse_file(text)
    assert emitted == [] and reason in reasons[2]


def test_data_above_a_files_header_is_not_dropped_as_a_title(parse_file):
    emitted, reasons = parse_file("z,1,2\nSensorID,Humidity,Count\na,61.25,3")
    assert emitted == ROWS[:1] and "above the header" in reasons[1]


@pytest.fixture
def two_files(tmp_path):
    """Their columns are in different orders. Gives the rows."""
    rows = [(f"line\n{n}", n + 0.5, n) for n in range(400)]
    first = "".join(f'"{id}",{humidity},{count}\n' for id, humidity, count in rows[:200])
    second = "".join(f'{count};{humidity};"{id}"\n' for id, humidity, count in rows[200:])
    (tmp_path / "1.csv").write_text(f"Title\nSensorID,Humidity,Count\n{first}")
    (tmp_path / "2.csv").write_text(f"Count;Humidity;SensorID\n{second}")
    return rows


def test_parallel_tasks_and_replays_know_each_files_header(tmp_path, two_files):
    topology = reading(tmp_path / "*.csv", ParseCsv(SCHEMA), tasks=3, workers=2, max_pending=20)
    with Simulation(topology.create_topology(), seed=1, network=Network(loss=0.05)) as simulation:
        simulation.run_until(lambda: len(simulation.emitted("parse")) > 100)
        simulation.kill_worker(1)
        assert set(simulation.run().emitted("parse")) == set(two_files)
        assert simulation.dead_letters == []


def test_a_resume_in_mid_file_knows_the_header(tmp_path, two_files):
    seen, limit = [], [250]

    def note(tup):
        if len(seen) == limit[0]:
            raise Unavailable("down")
        seen.append(tuple(tup))

    def topology(tasks):
        builder = reading(tmp_path / "*.csv", ParseCsv(SCHEMA), tasks, max_pending=10)
        builder.set_bolt("note", Filter(note)).shuffle_grouping("parse")
        return builder.create_topology()

    with LocalCluster() as cluster:
        job = cluster.submit(topology(1))
        wait_until(lambda: job.status().components["note"].outage, "the stall")
        job.kill(wait=0)
    limit[0] = None
    assert LocalCluster().run(topology(3)).dead_letters == []
    assert set(seen) == set(two_files) and Counter(seen)[two_files[210]] == 1


def test_lines_without_their_header_are_refused():
    with pytest.raises(GraphError, match="csv=True"):
        reading("export.txt", ParseCsv(SCHEMA)).create_topology()


@pytest.mark.parametrize(
    ("schema", "options", "message"),
    [
        (["id"], {}, "maps names to types"),
        ({"tags": list[str]}, {}, "single value"),
        (SCHEMA, {"columns": "SensorID"}, "in order"),
        (SCHEMA, {"columns": ["SensorID", "Humidty", "Count"]}, "Did you mean 'Humidty'"),
        (SCHEMA, {"delimiter": "\\t"}, "a tab"),
        (SCHEMA, {"decimal": "comma"}, "decimal is"),
    ],
)
def test_wrong_arguments(schema, options, message):
    with pytest.raises(GraphError, match=message):
        ParseCsv(schema, **options)
